"""PTX for an NVIDIA GPU, with one run in each thread."""

import llvmlite.binding as llvm

from jcmab.compiler.emit import Function, Target

TARGET = Target(lanes=1, rows=1, spans=2, has_private_memory=True)
_TRIPLE = "nvptx64-nvidia-cuda"
_OLDEST_CARD = "sm_70"
_THREADS = 32
"""One warp to a block, which spreads few runs over many multiprocessors."""


def ptx(function: Function) -> str:
    """The kernel `jcmab(runs, *inputs, *outputs, scratch)`, all of whose arguments are pointers."""
    buffers = "".join(f", ptr %buffer{n}" for n in range(function.num_buffers))
    registers = {name: f"@llvm.nvvm.read.ptx.sreg.{name}.x()" for name in ("ctaid", "tid")}
    lines = [
        *(f"declare i32 {register}" for register in registers.values()),
        f"define ptx_kernel void @jcmab(ptr %count{buffers}, ptr %memory) #0 {{",
        *(f"%{name} = call i32 {register}" for name, register in registers.items()),
        f"%before = mul i32 %ctaid, {_THREADS}",
        "%thread = add i32 %before, %tid",
        "%threads = load i32, ptr %count",
        "%is_run = icmp ult i32 %thread, %threads",
        "br i1 %is_run, label %play, label %end",
        "play:",
        "%run = zext i32 %thread to i64",
        "%runs = zext i32 %threads to i64",
        f"%offset = mul i64 %run, {function.scratch_bytes}",
        "%scratch = getelementptr i8, ptr %memory, i64 %offset",
        f"call void @play(ptr %scratch, i64 %run, i64 %runs{buffers}) alwaysinline",
        "br label %end",
        "end:",
        "ret void",
        "}",
        # XLA flushes subnormal numbers to zero on a CPU.
        'attributes #0 = { nounwind "denormal-fp-math-f32"="preserve-sign,preserve-sign" }',
    ]
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    machine = llvm.Target.from_triple(_TRIPLE).create_target_machine(_OLDEST_CARD, opt=1)
    context = llvm.create_context()
    with llvm.parse_assembly(function.text + "\n".join(lines), context) as module:
        module.triple, module.data_layout = _TRIPLE, str(machine.target_data)
        passes = llvm.create_new_module_pass_manager()
        passes.add_always_inliner_pass()
        passes.run(module, llvm.create_pass_builder(machine, llvm.PipelineTuningOptions()))
        return machine.emit_assembly(module)


def launch(text: str, runs: int, outputs: range) -> str:
    """The settings with which XLA launches `text`. `outputs` are the places of the results."""
    sizes = {"grid_x": -(-runs // _THREADS), "block_x": _THREADS, "shared_mem_bytes": 0}
    sizes |= dict.fromkeys(("grid_y", "grid_z", "block_y", "block_z"), 1)
    escaped = text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
    fields = [
        'name = "jcmab", kernel_type = "ptx"',
        f'kernel_data = "{escaped}"',
        *(f"{name} = {size} : i32" for name, size in sizes.items()),
        f"output_indices = [{', '.join(f'{place} : i32' for place in outputs)}]",
    ]
    return f"{{{', '.join(fields)}}}"
