"""A scikit-learn pipeline, scored beside a built-in model."""

from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from boldbench.benchmark import compare, run

DATA = "demo:subjects=120,rois=20,effect=0.3"

mine = run(make_pipeline(StandardScaler(), SVC()), DATA, split="kfold")
tangent = run("tangent", DATA, split="kfold")
print(compare(mine, tangent).verdict)
