"""Numbers as people read them."""


def significant(value: float, digits: int = 4) -> str:
    """`value` to that many significant figures, since a score may be in any unit."""
    if value == 0 or 10 ** (digits - 1) <= abs(value) < 1e6:
        return f"{value:z.0f}"
    return f"{value:#.{digits}g}".removesuffix(".")
