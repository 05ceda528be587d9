"""Splits with one leak check, metrics and reports. It scores a `Model`, as it ships."""

from tonfall.evaluation.adaptation import Adaptation, adapt_and_evaluate
from tonfall.evaluation.comparison import Comparison, compare
from tonfall.evaluation.report import Report
from tonfall.evaluation.report_page import to_html
from tonfall.evaluation.runs import evaluate

__all__ = [
    "Adaptation",
    "Comparison",
    "Report",
    "adapt_and_evaluate",
    "compare",
    "evaluate",
    "to_html",
]
