"""Options for XLA."""


def compiler_options(platform: str) -> dict:
    if platform != "cpu":
        return {}
    return {"xla_cpu_prefer_vector_width": 512, "xla_cpu_experimental_ynn_fusion_type": ""}
