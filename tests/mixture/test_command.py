import pandas as pd
import pytest

import terrazzo as tz
from commands import terrazzo
from locations import SHARED, needs_shared


@pytest.fixture
def cluster(tmp_path):
    def run(*arguments):
        code, out, err = terrazzo("cluster", *arguments, "-o", tmp_path)
        return code, out + err

    return run


def test_writes_its_files_once(cluster, files, tmp_path):
    arguments = (
        files / "genes.csv",
        "--samples",
        files / "samples.csv",
        "--iterations",
        200,
        "--k",
        3,
    )
    code, printed = cluster(*arguments)
    assert code == 0
    assert "The 60 genes form 6 clusters" in printed
    genes = pd.read_csv(tmp_path / "clusters.csv")
    assert genes[["gene", "group", "cluster"]].nunique().tolist() == [60, 3, 6]
    assert pd.read_csv(tmp_path / "summary.csv")["size"].sum() == 60
    assert tz.load(tmp_path / "result.nc")["similarity"].shape == (60, 60)
    assert "genes.csv, samples.csv" in (tmp_path / "report.html").read_text("utf-8")
    code, printed = cluster(*arguments)
    assert (code, "--overwrite" in printed) == (2, True)


def test_errors_name_the_flags(cluster, files, tmp_path):
    (tmp_path / "twice.csv").write_text("gene,a,b\nx,1,2\nx,2,5\ny,4,1\n")
    code, printed = cluster(tmp_path / "twice.csv")
    assert (code, "--duplicates mean" in printed) == (2, True)
    assert "from 1 to 60" in cluster(files / "genes.csv", "--k", 61)[1]


@needs_shared
@pytest.mark.slow
def test_fission_counts_to_a_report(cluster, tmp_path):
    counts, sheet = (
        SHARED / "expression" / f"fission_{name}" for name in ("counts.csv.gz", "samples.csv")
    )
    code, printed = cluster(
        counts, "--samples", sheet, "--top", 300, "--scale", "--iterations", 200
    )
    assert (code, "raw counts" in printed) == (0, True)
    assert tz.load(tmp_path / "result.nc")["expression"].shape == (300, 12, 3)
    assert "scaled log2 normalised count" in (tmp_path / "report.html").read_text()
