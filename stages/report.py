"""Every score in data/scores/ -> report/ and plots/"""

from pathlib import Path

from wordshapes.core.sections import SCORES_DIRECTORY
from wordshapes.core.settings import Params
from wordshapes.report.csv_files import write_plots
from wordshapes.report.page import write_report
from wordshapes.report.results import Results
from wordshapes.storage.files import write_directory_atomically
from wordshapes.study.outputs import PLOTS_DIRECTORY, clear_output_directories


def main(params: Params) -> None:
    results = Results.read(params, SCORES_DIRECTORY)
    with write_directory_atomically(Path("report")) as directory:
        write_report(results, directory)
        names = "tables", "figures", "predictions"
        clear_output_directories({Path("report", name): directory / name for name in names})
    with write_directory_atomically(PLOTS_DIRECTORY) as directory:
        write_plots(results, directory)
