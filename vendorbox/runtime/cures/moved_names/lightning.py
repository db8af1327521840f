"""Written by tests/runtime/cures/compare_releases.py.

It compared 1.9.5, 2.0.9, 2.2.5 with 2.6.6.
"""

ROWS = """
lightning.pytorch.profiler.AdvancedProfiler lightning.pytorch.profilers.AdvancedProfiler
lightning.pytorch.profiler.PassThroughProfiler lightning.pytorch.profilers.PassThroughProfiler
lightning.pytorch.profiler.Profiler lightning.pytorch.profilers.Profiler
lightning.pytorch.profiler.PyTorchProfiler lightning.pytorch.profilers.PyTorchProfiler
lightning.pytorch.profiler.SimpleProfiler lightning.pytorch.profilers.SimpleProfiler
lightning.pytorch.profiler.XLAProfiler lightning.pytorch.profilers.XLAProfiler
lightning.pytorch.utilities.apply_func.apply_to_collection lightning_utilities.apply_to_collection
lightning.pytorch.utilities.apply_func.apply_to_collections lightning_utilities.core.apply_func.apply_to_collections
lightning.pytorch.utilities.apply_func.convert_to_tensors lightning.fabric.utilities.apply_func.convert_to_tensors
lightning.pytorch.utilities.apply_func.move_data_to_device lightning.pytorch.utilities.move_data_to_device
lightning.pytorch.utilities.cloud_io.get_filesystem lightning.fabric.utilities.cloud_io.get_filesystem
lightning.pytorch.utilities.device_parser.is_cuda_available lightning.fabric.accelerators.cuda.is_cuda_available
lightning.pytorch.utilities.distributed.rank_zero_debug lightning.pytorch.utilities.rank_zero.rank_zero_debug
lightning.pytorch.utilities.distributed.rank_zero_info lightning.pytorch.utilities.rank_zero_info
lightning.pytorch.utilities.distributed.rank_zero_only lightning.pytorch.utilities.rank_zero_only
lightning.pytorch.utilities.seed.reset_seed lightning.fabric.utilities.seed.reset_seed
lightning.pytorch.utilities.seed.seed_everything lightning.pytorch.seed_everything
"""
