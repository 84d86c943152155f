import numpy as np
import pytest
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from boldbench.benchmark import load_cohort, run


@pytest.mark.parametrize(
    ("model", "row"),
    [
        (
            "pheno",
            lambda s: [s.phenotypes.get(k, np.nan) for k in ("age", "handedness", "iq", "sex")],
        ),
        ("motion", lambda s: [s.motion]),
    ],
)
def test_covariate_models_agree_with_a_scikit_learn_pipeline(cohort, model, row):
    train = [s for s in cohort.subjects if s.id not in cohort.holdout]
    test = [s for s in cohort.subjects if s.id in cohort.holdout]
    pipeline = make_pipeline(StandardScaler(), SimpleImputer(), LogisticRegression())
    pipeline.fit([row(s) for s in train], [s.label for s in train])
    expected = pipeline.predict_proba([row(s) for s in test])[:, 1]
    np.testing.assert_allclose(run(model, cohort).predictions.score, expected, atol=1e-4)


def test_an_unseen_site_gets_the_overall_prevalence():
    cohort = load_cohort("demo:subjects=80,rois=4,confound=0.9")
    site, majority = (run(m, cohort, split="loso").predictions for m in ("site", "majority"))
    assert site.score.tolist() == majority.score.tolist()
    assert site.score[0] == np.mean([s.label for s in cohort.subjects if s.site != site.site[0]])
    assert run("pheno_site", cohort).metrics.auc > run("pheno", cohort).metrics.auc + 0.1
