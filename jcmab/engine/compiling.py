"""Options for XLA."""


def compiler_options(platform: str) -> dict:
    return {"xla_cpu_prefer_vector_width": 512} if platform == "cpu" else {}
