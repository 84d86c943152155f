"""The names of the 116 regions of AAL (Tzourio-Mazoyer et al. 2002), by their labels."""

from collections.abc import Sequence

# The left side's label. The right side's is the next number.
PAIRED = {
    2001: "Precentral", 2101: "Frontal_Sup", 2111: "Frontal_Sup_Orb", 2201: "Frontal_Mid",
    2211: "Frontal_Mid_Orb", 2301: "Frontal_Inf_Oper", 2311: "Frontal_Inf_Tri",
    2321: "Frontal_Inf_Orb", 2331: "Rolandic_Oper", 2401: "Supp_Motor_Area",
    2501: "Olfactory", 2601: "Frontal_Sup_Medial", 2611: "Frontal_Mid_Orb", 2701: "Rectus",
    3001: "Insula", 4001: "Cingulum_Ant", 4011: "Cingulum_Mid", 4021: "Cingulum_Post",
    4101: "Hippocampus", 4111: "ParaHippocampal", 4201: "Amygdala", 5001: "Calcarine",
    5011: "Cuneus", 5021: "Lingual", 5101: "Occipital_Sup", 5201: "Occipital_Mid",
    5301: "Occipital_Inf", 5401: "Fusiform", 6001: "Postcentral", 6101: "Parietal_Sup",
    6201: "Parietal_Inf", 6211: "SupraMarginal", 6221: "Angular", 6301: "Precuneus",
    6401: "Paracentral_Lobule", 7001: "Caudate", 7011: "Putamen", 7021: "Pallidum",
    7101: "Thalamus", 8101: "Heschl", 8111: "Temporal_Sup", 8121: "Temporal_Pole_Sup",
    8201: "Temporal_Mid", 8211: "Temporal_Pole_Mid", 8301: "Temporal_Inf",
    9001: "Cerebelum_Crus1", 9011: "Cerebelum_Crus2", 9021: "Cerebelum_3",
    9031: "Cerebelum_4_5", 9041: "Cerebelum_6", 9051: "Cerebelum_7b", 9061: "Cerebelum_8",
    9071: "Cerebelum_9", 9081: "Cerebelum_10",
}  # fmt: skip
VERMIS = {
    9100: "Vermis_1_2", 9110: "Vermis_3", 9120: "Vermis_4_5", 9130: "Vermis_6",
    9140: "Vermis_7", 9150: "Vermis_8", 9160: "Vermis_9", 9170: "Vermis_10",
}  # fmt: skip
NAMES = {
    label + place: f"{name}_{side}"
    for label, name in PAIRED.items()
    for place, side in enumerate("LR")
} | VERMIS


def aal_names(rois: Sequence[str], atlas: str | None) -> list[str] | None:
    """For ROIs that have AAL's labels, or that are an AAL cohort's 116 in their order."""
    if len(rois) > len(NAMES) / 2 and all(roi.isdecimal() and int(roi) in NAMES for roi in rois):
        return [NAMES[int(roi)] for roi in rois]
    numbered = [*rois] == [str(number + 1) for number in range(len(NAMES))]
    return [*NAMES.values()] if numbered and (atlas or "").lower() in ("aal", "aal116") else None
