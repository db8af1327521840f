"""Written by tests/runtime/cures/compare_releases.py.

It compared 0.4.2, 0.12.0 with 0.29.2.
"""

ROWS = """
torchvision.models.detection.SSD torchvision.models.detection.ssd.SSD
torchvision.models.segmentation.segmentation.DeepLabHead torchvision.models.segmentation.deeplabv3.DeepLabHead
torchvision.models.segmentation.segmentation.DeepLabV3 torchvision.models.segmentation.DeepLabV3
torchvision.models.segmentation.segmentation.FCN torchvision.models.segmentation.FCN
torchvision.models.segmentation.segmentation.FCNHead torchvision.models.segmentation.fcn.FCNHead
torchvision.models.segmentation.segmentation.IntermediateLayerGetter torchvision.models.detection.backbone_utils.IntermediateLayerGetter
torchvision.models.segmentation.segmentation.LRASPP torchvision.models.segmentation.LRASPP
torchvision.models.segmentation.segmentation.deeplabv3_mobilenet_v3_large torchvision.models.segmentation.deeplabv3_mobilenet_v3_large
torchvision.models.segmentation.segmentation.deeplabv3_resnet101 torchvision.models.segmentation.deeplabv3_resnet101
torchvision.models.segmentation.segmentation.deeplabv3_resnet50 torchvision.models.segmentation.deeplabv3_resnet50
torchvision.models.segmentation.segmentation.fcn_resnet101 torchvision.models.segmentation.fcn_resnet101
torchvision.models.segmentation.segmentation.fcn_resnet50 torchvision.models.segmentation.fcn_resnet50
torchvision.models.segmentation.segmentation.lraspp_mobilenet_v3_large torchvision.models.segmentation.lraspp_mobilenet_v3_large
torchvision.models.utils.load_state_dict_from_url torch.hub.load_state_dict_from_url
torchvision.transforms.RandomSizedCrop torchvision.transforms.RandomResizedCrop
torchvision.transforms.Scale torchvision.transforms.Resize
torchvision.transforms.functional.scale torchvision.transforms.functional.resize
torchvision.transforms.functional_pil torchvision.transforms._functional_pil
torchvision.transforms.functional_tensor torchvision.transforms._functional_tensor
torchvision.transforms.transforms.RandomSizedCrop torchvision.transforms.RandomResizedCrop
torchvision.transforms.transforms.Scale torchvision.transforms.Resize
"""
