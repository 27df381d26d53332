"""The files of a search for niches."""

from terrazzo.niches.summaries import labels, shares, summary
from terrazzo.outputs import Output, Outputs

outputs = Outputs(
    Output("summary.csv", "Each niche's mix of classes.", lambda found, _: summary(found)),
    Output("shares.csv", "Each niche's share of each image.", lambda found, _: shares(found)),
    Output("cell_niches.csv", "Each cell, with its niche.", lambda found, _: labels(found)),
)
