# On top of configs/e2e_mask_rcnn_R_50_FPN_1x.yaml, for the checks.
MODEL:
  RESNETS:
    STEM_OUT_CHANNELS: 8
    RES2_OUT_CHANNELS: 16
    WIDTH_PER_GROUP: 4
    BACKBONE_OUT_CHANNELS: 16
  RPN:
    FPN_POST_NMS_TOP_N_TRAIN: 64
    FPN_POST_NMS_TOP_N_TEST: 16
  ROI_HEADS:
    BATCH_SIZE_PER_IMAGE: 32
    SCORE_THRESH: 0.0  # or an untrained model may find nothing
  ROI_BOX_HEAD:
    NUM_CLASSES: 3
    MLP_HEAD_DIM: 32
  ROI_MASK_HEAD:
    CONV_LAYERS: (8, 8)
