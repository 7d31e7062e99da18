"""Spells a setting as the user would give it to whatever has started the checks."""

from typing import Literal

FrontEnd = Literal["python", "run", "pytest", "notebook"]
current: FrontEnd = "python"


def setting(name: str, front_end: FrontEnd | None = None) -> str:
    front_end, flag = front_end or current, name.replace("_", "-")
    if front_end == "run":
        return f"--{flag}"
    if name == "sanitize":
        return "`cublas-safe run --sanitize`"
    if front_end == "pytest":
        return f"--cublas-safe-{flag}"
    if front_end == "notebook":
        return f"`{flag} = true` in [tool.cublas-safe]"
    return {"simulate": "CUBLAS_SAFE_SIMULATE=1", "require_calls_from": name}.get(
        name, f"{name}=True"
    )
