import pytest

import vendorbox
from tests.runtime.bridge.host import IN_LAB, hosted

if IN_LAB:
    import nets_here
    import torch

pytestmark = pytest.mark.torch


def nets():
    return vendorbox.load("old", "nets")


def assert_trains_on_the_gpu_as_in_one_process():
    results = []
    for module in (nets_here, nets()):
        torch.manual_seed(0)
        model = torch.nn.Sequential(torch.nn.Linear(4, 4), module.Net()).cuda()
        optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
        for _ in range(3):
            optimizer.zero_grad()
            output = model(torch.rand(8, 4).cuda())[0]
            output.pow(2).mean().backward()
            optimizer.step()
        results.append((output, dict(model.state_dict())))
    torch.testing.assert_close(*results, rtol=1e-3, atol=1e-4)
    loader = torch.utils.data.DataLoader(nets().Samples(), 8, num_workers=1, multiprocessing_context="fork", timeout=60)
    assert [len(batch[0]) for batch in loader] == [8]


@hosted("cpu_box")
def test_a_box_on_the_cpu_sees_no_gpu():
    seen = nets().evaluate("os.environ['CUDA_VISIBLE_DEVICES'], str(device)", device=torch.device("cuda:1"))
    assert seen == ("", "cpu")
    net = nets().Tied()
    net(torch.rand(3)).sum().backward()
    assert net.first.weight.grad.device.type == "cpu"


@pytest.mark.gpu
@hosted("cpu_box")
def test_a_box_on_the_cpu_returns_results_to_the_callers_gpu():
    x = torch.rand(3, device="cuda", requires_grad=True)
    seen, result = nets().evaluate("str(x.device), x * 2", x=x)
    result.sum().backward()
    assert (seen, result.device, x.grad.device, x.grad.tolist()) == ("cpu", x.device, x.device, [2, 2, 2])
    assert_trains_on_the_gpu_as_in_one_process()


@pytest.mark.gpu
@hosted("gpu_box")
def test_cuda_tensors_arrive_on_the_same_device():
    for number in range(torch.cuda.device_count()):
        x = torch.rand(1000, 1000, device=f"cuda:{number}").t()
        seen, result = nets().evaluate("str(x.device), x + 1", x=x)
        assert seen == f"cuda:{number}"
        torch.testing.assert_close(result, x + 1)
    assert_trains_on_the_gpu_as_in_one_process()
