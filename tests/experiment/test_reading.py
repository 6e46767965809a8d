import json

import numpy as np
import pytest

import jcmab as jc
from jcmab import examples
from jcmab.experiment import part_types, read_experiment
from jcmab.storage.descriptions import describe, restore

SUBSET = 'type = "Subset", num_arms = 3, k = 2'
COINS = 'type = "Bernoulli", means = [0.2, 0.5, 0.8]'
HALVES = 'type = "Bernoulli", means = 0.5'


@pytest.fixture
def read(tmp_path):
    def read(structure=SUBSET, outcomes=COINS, policies="CUCB = {}", top=""):
        path = tmp_path / "experiment.toml"
        lines = ["horizon = 10", top, f"structure = {{{structure}}}", f"outcomes = {{{outcomes}}}"]
        path.write_text("\n".join([*lines, "[policies]", policies]), encoding="utf-8")
        return read_experiment(path)

    return read


def problem_of(experiment):
    (problem,) = experiment.problems.parts
    return problem


def test_a_file_builds_what_python_builds(read):
    experiment = read(
        policies='mine = { type = "CUCB", schedule = { type = "Zeta", c = 2 } }\nThompson = {}',
        top='oracle = { type = "Unreliable", beta = 0.9, oracle = { type = "TopK" } }',
    )
    problem = jc.Problem(
        jc.structures.Subset(3, 2),
        jc.outcomes.Bernoulli([0.2, 0.5, 0.8]),
        jc.oracles.Unreliable(jc.oracles.TopK(), 0.9),
    )
    policies = {
        "mine": jc.policies.CUCB(schedule=jc.schedules.Zeta(2)),
        "Thompson": jc.policies.Thompson(),
    }
    assert describe(problem_of(experiment)) == describe(problem)
    assert describe(experiment.policies) == describe(policies)


def explicit(super_arms):
    return f'type = "Explicit", num_arms = 3, super_arms = {super_arms}'


def tree(edges):
    return f'type = "SpanningTree", edges = {edges}'


def means(value):
    return f'type = "Bernoulli", means = {value}'


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"outcomes": means("[0.2, 1.5, 0.1]")}, r"\[outcomes\]: means\[1\] is 1.5"),
        ({"outcomes": means("[0.2, nan, 0.1]")}, r"means\[1\] is NaN"),
        ({"outcomes": means("[0.2, 0.1]")}, "3 arms, but means has 2"),
        ({"outcomes": means('{ rule = "indegree" }')}, "needs a graph"),
        ({"outcomes": means('{ rule = "unifrom" }')}, "Did you mean 'uniform'"),
        ({"outcomes": means('{ rule = "spaced", from = 0 }')}, "to must be given"),
        ({"outcomes": means('{ rule = "uniform", instances = 1e9 }')}, "instances must be from"),
        ({"outcomes": means("{ low = 0 }")}, "needs a rule"),
        ({"structure": 'type = "Subset", num_arms = 3, k = 4'}, r"\[structure\]: k"),
        ({"structure": 'type = "Subset", num_arm = 3, k = 1'}, "Did you mean 'num_arms'"),
        ({"structure": 'type = "Subset", num_arms = 3'}, "k must be given"),
        ({"structure": 'type = "subset"'}, "Did you mean 'Subset'"),
        ({"structure": 'type = "CUCB"'}, "Unknown structure 'CUCB'"),
        ({"structure": 'type = "os.system"'}, "Unknown structure"),
        ({"structure": explicit("[[0, 1]]")}, "2"),
        ({"structure": explicit("[[0, 1, 2], []]")}, "empty"),
        ({"structure": tree('{ file = "absent.txt", directed = false }')}, "absent.txt"),
        ({"structure": tree('{ file = "a", direced = false }')}, "Did you mean 'directed'"),
        ({"structure": tree('{ networkx = "karate" }')}, "Did you mean 'karate_club'"),
        ({"structure": tree("{ grid = [100000, 100000] }")}, "sizes of grid must be"),
        ({"structure": tree('[["a", "b", "c"]]')}, "Edge 0"),
        ({"top": "horizn = 5"}, "Did you mean 'horizon'"),
        ({"top": "seed = { sweep = [1, 2] }"}, "seed takes a plain value"),
        ({"top": "runs = "}, "not valid TOML.*line 2"),
        ({"policies": ""}, r"\[policies.CUCB\]"),
        ({"policies": "Thomson = {}"}, "Did you mean 'Thompson'"),
        ({"policies": "[policies.CUCB]\nruns = 5"}, "Move it above"),
        ({"policies": 'CUCB.schedule = { type = "Zeta", c = 1 }'}, r"CUCB.schedule\]: c is 1"),
        ({"policies": 'CUCB.schedule = { type = "Custom", function = "f" }'}, "from Python"),
        ({"policies": "EpsilonGreedy.gamma = { sweep = [] }"}, "list of values"),
        ({"policies": "EpsilonGreedy.gamma = { sweep = [1, 1] }"}, "repeat"),
        ({"policies": "CUCB.outcome_range = { sweep = [[0, 1], [0, 2]] }"}, "name each"),
    ],
)
def test_bad_input_is_refused_by_name(read, change, message):
    with pytest.raises(jc.InputError, match=f"experiment.toml: .*{message}"):
        read(**change)


@pytest.mark.parametrize("value", ['"x"', "true", "-1", "[]", "[[]]", "{}", "[{}]", "2020-01-01"])
def test_no_value_gives_another_kind_of_error(read, value):
    templates = {
        "structure": [
            "type = @",
            explicit("@"),
            tree("@"),
            tree("{ pairs = @ }"),
            tree("{file=@}"),
        ],
        "outcomes": [means("@"), means("{ rule = @ }"), 'type = "Switching", at = [2], phases = @'],
        "policies": ["CUCB = @", "CUCB.schedule = @", "CUCB.start = { sweep = @, name = @ }"],
        "top": ["oracle = @"],
    }
    for key, listed in templates.items():
        for template in listed:
            if (key, value) != ("policies", "{}") or template != "CUCB = @":
                with pytest.raises(jc.InputError):
                    read(**{key: template.replace("@", value)})


def test_rules_for_means(read):
    def drawn(rule, structure=SUBSET):
        return problem_of(read(structure, means(rule))).outcomes.means

    np.testing.assert_allclose(drawn('{ rule = "spaced", from = 0.9, to = 0.1 }'), [0.9, 0.5, 0.1])
    assert drawn("0.25").tolist() == [0.25] * 3
    few, many = (drawn(f'{{ rule = "uniform", seed = 3, instances = {n} }}') for n in (2, 5))
    assert many.shape == (5, 3)
    np.testing.assert_array_equal(many[:2], few)
    np.testing.assert_array_equal(few[0], jc.edge_means([[0, 1]] * 3, "uniform", seed=3))
    star = 'type = "Influence", k = 1, edges = { pairs = [[7, 8], [7, 9]], directed = false }'
    assert drawn('{ rule = "indegree" }', star).tolist() == [1, 1, 0.5, 0.5]


def test_a_graph_file_is_found_beside_the_experiment(read, tmp_path):
    def roads():
        edges = '{ file = "roads.txt", directed = false }'
        return read(tree(edges), means('{ rule = "weights", scale = 0.1 }'))

    (tmp_path / "roads.txt").write_text("ant bee 1\nbee cat 5\n")
    first = roads()
    assert problem_of(first).structure.graph.edge_labels == [("ant", "bee"), ("bee", "cat")]
    assert problem_of(first).outcomes.means.tolist() == [0.1, 0.5]
    assert roads().fingerprint() == first.fingerprint()
    (tmp_path / "roads.txt").write_text("ant bee 1\nbee cow 5\n")
    assert roads().fingerprint() != first.fingerprint()


@pytest.mark.parametrize(
    ("edges", "pairs"),
    [
        ("{ grid = [2, 3] }", [(0, 1), (1, 2), (3, 4), (4, 5), (0, 3), (1, 4), (2, 5)]),
        ('[["z", "a"], ["a", 5]]', [("z", "a"), ("a", 5)]),
        ("{ complete_bipartite = [2, 2] }", [(0, 0), (0, 1), (1, 0), (1, 1)]),
    ],
)
def test_graphs_in_the_file(read, edges, pairs):
    assert problem_of(read(tree(edges), HALVES)).structure.graph.edge_labels == pairs


def test_sweeps_label_each_setting_with_its_own_values(read):
    experiment = read(
        'type = "Subset", num_arms = 3, k = { sweep = "linear", from = 1, to = 2, count = 2 }',
        means("{ sweep = { low = [0, 0, 0], high = [1, 1, 1] } }"),
        'EpsilonGreedy.gamma = { sweep = "log", from = 0.1, to = 10, count = 3 }\n'
        'CUCB.schedule = { type = "Zeta", c = { sweep = [2, 3], name = "zeta" } }',
    )
    problems = experiment.problems
    assert problems.axes == {"k": [1, 2], "means": ["low", "high"]}
    for point, problem in zip(problems.points, problems.parts, strict=True):
        assert problem.structure.k == point["k"]
        assert problem.outcomes.means[0] == (point["means"] == "high")
    assert [p.gamma for p in experiment.families["EpsilonGreedy"].parts] == [0.1, 1, 10]
    assert experiment.policies["CUCB(zeta=3)"].schedule.c == 3


def test_sweeps_of_one_name_move_together(read):
    def paths(targets):
        grids = (
            "{ name = 'size', sweep = { small = { grid = [2, 2] }, large = { grid = [3, 3] } } }"
        )
        target = f"{{ name = 'size', sweep = {targets} }}"
        return read(f'type = "Path", edges = {grids}, source = 0, target = {target}', HALVES)

    problems = paths("{ large = 8, small = 3 }").problems
    assert problems.axes == {"size": ["small", "large"]}
    assert [(p.structure.num_arms, p.structure.target) for p in problems.parts] == [(4, 3), (12, 8)]
    with pytest.raises(jc.InputError, match="need the same labels"):
        paths("[3, 8]")


def test_a_vague_key_takes_its_tables_name(read):
    experiment = read(
        outcomes=means('{ rule = "uniform", seed = { sweep = [1, 2] } }'),
        top='oracle.type = { sweep = ["TopK", "Exhaustive"] }',
    )
    assert list(experiment.problems.axes) == ["means_seed", "oracle"]


def test_a_file_saved_on_windows_is_the_same_experiment(tmp_path):
    source, copy = examples.path("sweep"), tmp_path / "copy.toml"
    copy.write_text(source.read_text(encoding="utf-8"), encoding="utf-8-sig", newline="\r\n")
    assert read_experiment(copy).fingerprint() == read_experiment(source).fingerprint()


@pytest.mark.parametrize("name", examples.names())
def test_each_example_fits_together_and_survives_description(name):
    experiment = read_experiment(examples.path(name))
    stored = json.loads(json.dumps(describe([experiment.problems.parts, experiment.policies])))
    problems, policies = restore(stored, part_types.classes() | {"Problem": jc.Problem})
    assert describe([problems, policies]) == stored
    for policy in policies.values():
        policy.task(problems[0], experiment.options["horizon"])


def test_every_structure_has_an_example():
    read = (read_experiment(examples.path(name)) for name in examples.names())
    shown = {type(experiment.problems.parts[0].structure).__name__ for experiment in read}
    assert shown == set(part_types.classes("structure"))


def test_no_two_classes_share_a_name():
    names = [name for kind in part_types.KINDS for name in part_types.classes(kind)]
    assert len(names) == len(set(names))


def test_an_experiment_keeps_the_fingerprint_of_its_first_release(tmp_path):
    """Otherwise `jcmab run` would refuse the folder that holds its checkpoints."""
    path = tmp_path / "my.toml"
    path.write_text(
        """
        horizon = 100
        structure = { type = "Path", edges = [[0, 1], [1, 2], [0, 2]], source = 0, target = 2 }
        outcomes = { type = "Bernoulli", means = [0.25, 0.5, 0.5] }
        policies.CUCB = {}
        """
    )
    assert read_experiment(path).fingerprint().startswith("b42d397525166d34")
