"""Gradient-boosted trees on instances, under the bag's loss, and then on each bag's summary."""

from milcli.methods.boosting.method import Boosting

__all__ = ["Boosting"]
