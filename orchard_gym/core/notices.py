"""The notice that stands where text was cut. Apart from `messages`, since a pod's agent has no numpy."""


def cut_notice(count: int, unit: str = "characters") -> str:
    return f"\n[... {count} {unit} cut ...]\n"
