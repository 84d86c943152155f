import csv
import dataclasses
import itertools
import json
import re
import shutil
from pathlib import Path

import pytest

from boldbench.benchmark import check_leaderboard, compare, leaderboard, load_cohort, run, sweep
from boldbench.benchmark.output.tables import Table
from boldbench.benchmark.report import figures
from boldbench.registry import BenchError

DATA = "demo:subjects=120,rois=10,frames=64"
NET, ONE_EPOCH = "mean_mlp:width=32", {"epochs": 1, "lr": 1e-6}
PAGE = Path("leaderboards/demo-kfold3")


def scored(model, data=DATA, **options):
    return run(model, data, split="kfold3", quiet=True, **options)


def rows(page=PAGE):
    return {row["label"]: row for row in json.loads((page / "summary.json").read_text())["rows"]}


def files(folder="leaderboards"):
    return {p.relative_to(folder): p.read_bytes() for p in Path(folder).rglob("*") if p.is_file()}


@pytest.mark.renders
def test_a_page_ranks_marks_draws_and_says_what_it_lacks(bench):
    for model in ("site", "pheno", "corr", *(f"tangent:c={c}" for c in (1, 10, 100))):
        scored(model)
    assert "demo-kfold3.md" in bench("leaderboard").stdout
    found, page = rows(), PAGE.with_suffix(".md").read_text()
    assert found["site"]["verdict"] == "not above chance, worse"
    verdicts = sorted(
        row["verdict"] for row in found.values() if row["record"]["inputs"] == ["series"]
    )
    assert verdicts[0] == "above chance, first"
    assert {*verdicts[1:]} <= {
        "above chance, inconclusive",
        "above chance, not significantly different",
    }
    assert found["corr"]["metrics"]["auc"]["value"] == pytest.approx(
        scored("corr").metrics.auc, abs=1e-6
    )
    assert page.index("| site ") < page.index("## With phenotypes") < page.index("| pheno ")
    assert "`tangent`, `motion`. To add them: bench sweep controls --data" in page
    assert "Head motion is not controlled" in page
    pictures = re.findall(r"\]\((\S+\.png)\)", page)
    assert [Path(p).stem for p in pictures] == ["forest", "roc", "sites", "cost", "sweep-tangent.c"]
    assert all((PAGE.parent / p).read_bytes().startswith(b"\x89PNG") for p in pictures)

    leaderboard(out="again")
    assert files("again") == files()


@pytest.mark.usefixtures("_unplotted")
class TestWithoutPictures:
    def test_nothing_published_names_a_subject_or_follows_the_labels(self):
        scored("pheno")
        leaderboard()
        assert not any(b"sim0" in content for content in files().values())
        (entry,) = (json.loads(path.read_text()) for path in PAGE.glob("scores/*"))
        predictions = scored("pheno").predictions
        assert entry["scores"] == {"0": predictions.score[predictions.subject.argsort()].tolist()}
        assert len(rows()["pheno"]["roc"]) == 7  # ten controls to a step

    def test_a_time_from_a_gpu_is_marked(self):
        scored(NET, recipe=ONE_EPOCH, device="cpu")
        for job in scored("mean_mlp:width=16", recipe=ONE_EPOCH, device="cpu").folder.glob(
            "*/job*"
        ):
            job.write_text(job.read_text().replace('"device": "cpu', '"device": "cuda'))
        leaderboard()
        lines = PAGE.with_suffix(".md").read_text().splitlines()
        assert [line.split()[1] for line in lines if ", GPU |" in line] == ["mean_mlp:width=16"]

    def test_unlike_results_are_never_ranked_together(self):
        cohort = load_cohort(DATA)
        scored("site")
        scored("site", dataclasses.replace(cohort, subjects=cohort.subjects[1:]))
        scored("site", permute_labels=0)
        scored("corr", folds=[0, 1])
        for width, seeds in ((32, [0, 1]), (33, [0, 1]), (34, [0]), (35, [0, 2])):
            scored(f"mean_mlp:width={width}", seeds=seeds, recipe={"epochs": 1})
        _, *pages = leaderboard()
        assert len(pages) == 3
        ranked = {
            label.partition(" ")[0]: row["group"] == "ranked" for label, row in rows().items()
        }
        assert ranked == {"site": True, **{f"mean_mlp:width={w}": w < 34 for w in range(32, 36)}}
        page = PAGE.with_suffix(".md").read_text()
        assert "no seed has all its folds: corr" in page
        assert "with seeds missing: not ranked" in page
        assert "null run" in Path("leaderboards/demo-null0-kfold3.md").read_text()

    def test_check_fails_on_any_edit_and_verifies_rows_against_the_cohort(self, bench):
        scored("pheno")
        leaderboard()
        assert bench(f"leaderboard --check --data {DATA}").exit_code == 0
        value = str(rows()["pheno"]["metrics"]["auc_within_site"]["value"]).encode()
        edits = {
            PAGE.with_suffix(".md"): (b"pheno", b"mine"),
            PAGE / "table.csv": (value, b"0.99"),
            PAGE / "forest.png": (b"boldbench", b""),
            next(PAGE.glob("scores/*")): (b'"0": [0.', b'"0": [0.0'),
            PAGE / "summary.json": (value, b"0.99"),
        }
        for path, edit in edits.items():
            before = path.read_bytes()
            path.write_bytes(before.replace(*edit))
            assert bench("leaderboard --check").exit_code == 1, path
            if path.name != "summary.json":
                path.write_bytes(before)
        shutil.rmtree("results")
        leaderboard()  # a forger draws the pages from the forged summary
        assert check_leaderboard() == []
        assert "do not match its summary" in check_leaderboard(data=DATA)[0]

    def test_a_published_row_is_compared_and_joined_in_another_checkout(self, bench, monkeypatch):
        scored("tangent")
        scored("pheno")
        expected = compare("tangent", "pheno", DATA, split="kfold3").summary()
        shutil.rmtree(scored("pheno").folder)
        leaderboard()
        shutil.copytree("leaderboards", "other/leaderboards")
        monkeypatch.chdir("other")
        scored("pheno")
        printed = bench(f"compare tangent pheno --data {DATA} --split kfold3 --json").stdout
        assert json.loads(printed) == json.loads(json.dumps(expected))
        assert compare(next(PAGE.glob("scores/*")), scored("pheno")).significant
        leaderboard()
        assert [*rows()] == ["tangent", "pheno"]

    def test_a_pages_suite_gives_its_rows_again_and_changes_nothing(self, monkeypatch):
        Path("suite.toml").write_text(
            f'data = "{DATA}"\nsplit = "kfold3"\nmodels = ["{NET}"]\nrecipe.epochs = 1\n'
            'recipe.patience = "none"\n[[grid]]\nmodel = "pheno"\npheno.c = [0.01, 1]'
        )
        sweep("suite.toml", jobs=0)
        leaderboard()
        before = files()
        again = sweep(PAGE / "suite.toml", jobs=0, out="again")
        assert {r.experiment.key[:12] for r in again.results} == {
            row["file"][-17:-5] for row in rows().values()
        }
        leaderboard("again")
        assert files() == before

    def test_users_text_stays_text(self):
        cohort, odd = load_cohort(DATA), "=a|<b>_%$x$"
        subjects = [dataclasses.replace(s, site=odd + s.site) for s in cohort.subjects]
        scored("site", dataclasses.replace(cohort, subjects=subjects, name=odd))
        page = leaderboard()[1]
        assert r"=a\|\<b\>\_%\$x\$site-1" in page.read_text()
        assert "<b>" not in page.read_text() + Path("leaderboards/README.md").read_text()
        with (page.with_suffix("") / "table.csv").open() as file:
            assert next(csv.DictReader(file))["model"] == "site"
        assert r"=a\textbar{}\textless{}b\textgreater{}\_\%\$x\$" in Table([odd], []).latex()

    def test_a_readme_that_is_not_ours_is_kept(self):
        scored("site")
        Path("README.md").write_text("mine")
        with pytest.raises(BenchError, match="would be lost"):
            leaderboard(out=".")
        assert Path("README.md").read_text() == "mine"


def test_the_plot_of_cost_names_every_model_beside_its_own_time_and_score():
    crowd = [(f"enc_dec+rank{k}", (False, False), 500 - k, 0.5 + k / 1000) for k in range(40)]
    rows = [*crowd, ("site", (False, False), 0.2, 0.5), ("mine", (True, True), 9, 0.7)]
    canvas = figures.Figure("cost", "", (9, 1.2 + figures.ROW * 42), figures._cost, rows).drawn()
    canvas.draw_without_rendering()
    labels = canvas.axes[0].get_yticklabels()
    times, scores = (
        {y: x for dots in axes.collections for x, y in dots.get_offsets()} for axes in canvas.axes
    )
    shown = [(label.get_text(), times[y], scores[y]) for y, label in enumerate(labels)]
    assert shown == sorted(((name, *rest) for name, _, *rest in rows), key=lambda row: row[1])
    boxes = [label.get_window_extent() for label in labels]
    assert not any(one.overlaps(other) for one, other in itertools.pairwise(boxes))


def test_compare_gives_a_verdict_only_with_two_seeds_of_a_network(bench):
    line = f"compare corr {NET} --data {DATA} --split kfold3"
    scored("corr")
    assert "Run it first" in bench(line).stderr
    scored(NET, recipe=ONE_EPOCH)
    assert "no verdict" in " ".join(bench(line).stdout.split())
    scored(NET, recipe=ONE_EPOCH, seeds=range(4))
    printed = " ".join(bench(line).stdout.split())
    assert "corr is better than mean_mlp" in printed
    assert "The smallest difference" in printed
    scored(NET, recipe={"epochs": 2})
    assert "several results" in bench(line).stderr
    assert bench(f"{line} --set epochs=2").exit_code == 0


def test_compare_of_a_model_with_itself_and_across_cohorts():
    same = compare(scored("corr"), scored("corr").folder)
    scored("pheno")
    assert compare("corr", "pheno", DATA, split="kfold3", phenotypes=False).difference.value > 0
    assert (same.difference.value, same.significant) == (0, False)
    with pytest.raises(BenchError, match="same subjects and folds"):
        compare(scored("site"), scored("site", f"{DATA},seed=1"))


def test_the_committed_pages_are_what_their_summaries_give():
    assert check_leaderboard(Path(__file__).parents[3] / "leaderboards") == []
