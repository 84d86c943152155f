"""Made-up files, laid out as Athena's are."""

import numpy as np

HEADER = "ScanDir ID,Site,Gender,Age,Handedness,DX,Secondary Dx ,ADHD Index,Full4 IQ"


def write_run(folder, id, values=None, rois=(1, 3, 10), rest=1, prefix="sfnwmrda", atlas="aal"):
    values = (
        np.random.default_rng([id, rest]).normal(size=(24, len(rois))) if values is None else values
    )
    lines = ["File\tSub-brick\t" + "\t".join(f"Mean_{roi}  " for roi in rois)]
    lines += [f"a scan.nii\t{t}[?]\t" + "\t".join(map(str, row)) for t, row in enumerate(values)]
    path = folder / "Site" / f"{id:07}" / f"{prefix}{id:07}_session_1_rest_{rest}_{atlas}_TCs.1D"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("\n".join(lines) + "\n")
    return path


def write_sheet(folder, rows, name="Site_phenotypic.csv"):
    path = folder / name
    path.write_bytes("\r\n".join([HEADER, *rows]).encode())
    return path
