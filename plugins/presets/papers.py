"""Names for whole models."""

from ...registry import Preset

ENHANCED_TRANSFORMER = Preset(
    "enc_dec+cnn+local20+rank60+coattn4", "The transformer paper's best model."
)
SC_CNN_ATTENTION = Preset("sc_cnn+additive64", "The SC-CNN paper's best model.")
SC_CNN_LSTM = Preset("sc_cnn+bilstm", "SC-CNN with an LSTM over the ROIs.")
SC_CNN_DENSE = Preset("sc_cnn+dense", "SC-CNN with a fully connected layer.")
