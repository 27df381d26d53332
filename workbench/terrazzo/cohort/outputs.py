"""The tables of a cohort. Its images' own files are in `exports`."""

from terrazzo.cohort.comparisons import compare, hazards
from terrazzo.cohort.exports import AOI
from terrazzo.cohort.summaries import image_table, outcome_table, patient_table, summary
from terrazzo.outcomes.curves import kaplan_meier
from terrazzo.outputs import Output, Outputs

outputs = Outputs(
    Output("summary.csv", "θ for each image, region and pair.", lambda study, _: summary(study)),
    Output(
        "by_image.csv",
        "One row an image, with the reason for any skip.",
        lambda study, _: image_table(study),
    ),
    Output(
        "by_patient.csv",
        "One row a patient, pooled over its images.",
        lambda study, _: patient_table(study),
    ),
    Output(
        "survival.csv",
        "The hazard ratio of each feature.",
        lambda study, _: hazards(study),
        when=lambda study: "time" in study,
    ),
    Output(
        "groups.csv",
        "Each feature, compared between the groups.",
        lambda study, _: compare(study),
        when=lambda study: "group" in study,
    ),
    Output(
        "group_curves.csv",
        "The groups' Kaplan-Meier curves.",
        lambda study, _: kaplan_meier(outcome_table(study)),
        when=lambda study: "time" in study and "group" in study and any(study["group"].values),
    ),
    folders=[AOI],
)
