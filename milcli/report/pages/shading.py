"""The colours of evidence."""

import numpy as np

HIGH, LOW = (242, 80, 10), (31, 122, 224)  # as in style.css


def colour(strength: float, most: float = 1) -> str:
    """The colour of a strength from -1 to 1. It is transparent at 0, and has the opacity `most` at either end."""
    return "#{:02x}{:02x}{:02x}{:02x}".format(*(HIGH if strength > 0 else LOW), round(255 * most * opacity(strength)))


def on_white(strength: float, most: float) -> tuple[float, ...]:
    """That colour over white, as red, green and blue from 0 to 1."""
    return tuple(1 - (1 - np.array(HIGH if strength > 0 else LOW) / 255) * most * opacity(strength))


def opacity(strength: float) -> float:
    """The opacity of a strength. Weak evidence is mostly noise, so it fades quickly."""
    return float(abs(strength) ** 1.5)
