"""Written by tests/runtime/cures/compare_releases.py.

It compared 0.4.0, 0.10.1, 0.16.4, 0.23.5, 0.25.2, 0.36.0, 1.0.1 with 2.8.0.
"""

ROWS = """
huggingface_hub.constants.hf_cache_home huggingface_hub.constants.HF_HOME
huggingface_hub.file_download.is_tf_available huggingface_hub.utils.is_tf_available
huggingface_hub.file_download.is_torch_available huggingface_hub.utils.is_torch_available
huggingface_hub.utils._errors.BadRequestError huggingface_hub.utils.BadRequestError
huggingface_hub.utils._errors.EntryNotFoundError huggingface_hub.utils.EntryNotFoundError
huggingface_hub.utils._errors.GatedRepoError huggingface_hub.utils.GatedRepoError
huggingface_hub.utils._errors.HfHubHTTPError huggingface_hub.utils.HfHubHTTPError
huggingface_hub.utils._errors.LocalEntryNotFoundError huggingface_hub.utils.LocalEntryNotFoundError
huggingface_hub.utils._errors.RepositoryNotFoundError huggingface_hub.utils.RepositoryNotFoundError
huggingface_hub.utils._errors.RevisionNotFoundError huggingface_hub.utils.RevisionNotFoundError
huggingface_hub.utils._errors.hf_raise_for_status huggingface_hub.utils.hf_raise_for_status
"""
