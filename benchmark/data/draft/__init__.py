"""`bench data init`. Where two readings are possible, a draft lists both and takes neither."""

from .writing import FILE_NAME, draft_cohort_file, write_draft

__all__ = ["FILE_NAME", "draft_cohort_file", "write_draft"]
