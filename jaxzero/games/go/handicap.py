"""Where handicap stones go, by section 4.1.1 of the Go Text Protocol."""


def fixed_handicap(size: int, stones: int) -> list[int]:
    """Returns cells, by rows from the top left, or none if the board has no such handicap."""
    most = 0 if size < 7 else 9 if size % 2 and size > 7 else 4
    if not 2 <= stones <= most:
        return []
    near, middle = 3 if size > 11 else 2, size // 2
    far = size - 1 - near
    corners = [(far, near), (near, far), (near, near), (far, far)]
    sides = [(middle, near), (middle, far), (far, middle), (near, middle)]
    centre = [(middle, middle)] * (stones > 4 and stones % 2)
    points = [*(corners + sides)[: stones - len(centre)], *centre]
    return [row * size + column for row, column in points]
