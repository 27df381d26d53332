"""The tables of a neighbours result."""

from terrazzo.neighbours.summaries import curves, summary
from terrazzo.outputs import Output, Outputs

outputs = Outputs(
    Output(
        "summary.csv", "Each image and pair, at the main radius.", lambda near, _: summary(near)
    ),
    Output("curves.csv", "The enrichment at every radius.", lambda near, _: curves(near)),
)
