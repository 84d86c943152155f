"""The transformer paper's comparators that read voxels. All five are approximate."""
