"""The request for one more probe, whatever kind of problem it is for."""


def request(statement: str, *, wanted: str, rules: str, earlier: str, block: str) -> str:
    """`earlier` shows the known probes, and `block` describes the reply's last fenced block."""
    return (
        f"{statement}\n\n"
        f"Do not solve this problem. Invent one {wanted} for it, without its answer. {rules} "
        + (f"It must differ in structure from these:\n{earlier}" if earlier else "")
        + f"End your reply with one fenced block {block}."
    )
