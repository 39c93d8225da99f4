"""Summaries of a data set, a model, an evaluation or an explanation, as tables of text."""

from milcli.report.summaries.data import of_data
from milcli.report.summaries.evaluation import of_evaluation
from milcli.report.summaries.explanation import of_explanation
from milcli.report.summaries.model import of_model, of_training
from milcli.report.summaries.sheet import Facts, Sheet

__all__ = ["Facts", "Sheet", "of_data", "of_evaluation", "of_explanation", "of_model", "of_training"]
