"""HTML pages. Each is one file, which fetches nothing."""

from milcli.report.pages.evaluation import evaluation_page
from milcli.report.pages.explanation import explanation_page
from milcli.report.pages.inspection import data_page, model_page

__all__ = ["data_page", "evaluation_page", "explanation_page", "model_page"]
