"""95% intervals for small counts."""

import math

Z = 1.96


def wilson(passes: float, total: float) -> tuple[float, float]:
    if not total:
        return 0.0, 1.0
    centre = (passes + Z**2 / 2) / (total + Z**2)
    reach = Z * math.sqrt(passes * (total - passes) / total + Z**2 / 4) / (total + Z**2)
    return max(centre - reach, 0.0), min(centre + reach, 1.0)


def paired_difference(won: float, lost: float, total: int) -> tuple[float, float]:
    """Bonett and Price's interval, from the pairs that only one side passed."""
    up, down = (won + 1) / (total + 2), (lost + 1) / (total + 2)
    reach = Z * math.sqrt((up + down - (up - down) ** 2) / (total + 2))
    return max(up - down - reach, -1.0), min(up - down + reach, 1.0)
