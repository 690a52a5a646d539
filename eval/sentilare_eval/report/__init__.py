"""The HTML report on many analysed reviews."""

from sentilare_eval.report.write import write_report

__all__ = ["write_report"]
