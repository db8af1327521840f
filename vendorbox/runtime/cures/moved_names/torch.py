"""Written by tests/runtime/cures/compare_releases.py.

It compared 1.0.0, 1.3.1, 1.11.0, 1.13.1, 2.1.2, 2.3.1, 2.8.0, 2.14.1 with 2.16.0.
"""

ROWS = """
torch._utils._accumulate itertools.accumulate
torch.cuda.amp.grad_scaler._MultiDeviceReplicator torch.amp.grad_scaler._MultiDeviceReplicator
torch.cuda.amp.grad_scaler._refresh_per_optimizer_state torch.amp.grad_scaler._refresh_per_optimizer_state
torch.cuda.device_ctx_manager torch.cuda.device
torch.distributed.dist_backend torch.distributed.Backend
torch.distributed.distributed_c10d.dist_backend torch.distributed.Backend
torch.hub._download_url_to_file torch.hub.download_url_to_file
torch.nn.parallel.distributed_cpu.DistributedDataParallelCPU torch.nn.parallel.DistributedDataParallelCPU
torch.nn.quantized.modules.linear.DeQuantize torch.nn.quantized.DeQuantize
torch.nn.quantized.modules.linear.Quantize torch.nn.quantized.Quantize
torch.nn.utils._stateless torch.nn.utils.stateless
torch.optim.optimizer.params_t torch.optim.optimizer.ParamsT
torch.tensor.Tensor torch.Tensor
torch.utils.data.dataloader.T_co torch.utils.data.dataloader._T_co
torch.utils.data.dataset.DFIterDataPipe torch.utils.data.DFIterDataPipe
torch.utils.data.dataset.DataChunk torch.utils.data.DataChunk
torch.utils.data.dataset.IterDataPipe torch.utils.data.IterDataPipe
torch.utils.data.dataset.MapDataPipe torch.utils.data.MapDataPipe
torch.utils.data.dataset.T_co torch.utils.data.dataset._T_co
torch.utils.data.distributed.T_co torch.utils.data.distributed._T_co
torch.utils.data.sampler.T_co torch.utils.data.sampler._T_co
torch.utils.model_zoo.HASH_REGEX torch.hub.HASH_REGEX
torch.utils.model_zoo._download_url_to_file torch.hub.download_url_to_file
torch.utils.model_zoo.urlparse urllib.parse.urlparse
"""
