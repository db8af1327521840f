"""Written by tests/runtime/cures/compare_releases.py.

It compared 0.14.5, 0.16.2, 0.18.3, 0.19.3, 0.22.0 with 0.26.0.
"""

ROWS = """
skimage.color.colorconv.rgb2grey skimage.color.rgb2gray
skimage.color.grey2rgb skimage.color.gray2rgb
skimage.color.rgb2grey skimage.color.rgb2gray
skimage.feature.greycomatrix skimage.feature.graycomatrix
skimage.feature.greycoprops skimage.feature.graycoprops
skimage.future.graph.RAG skimage.graph.RAG
skimage.future.graph.cut_threshold skimage.graph.cut_threshold
skimage.future.graph.graph_cut.cut_threshold skimage.graph.cut_threshold
skimage.future.graph.graph_cut.get_min_ncut skimage.graph._graph_cut.get_min_ncut
skimage.future.graph.graph_cut.partition_by_cut skimage.graph._graph_cut.partition_by_cut
skimage.future.graph.graph_merge skimage.graph._graph_merge
skimage.future.graph.merge_hierarchical skimage.graph.merge_hierarchical
skimage.future.graph.rag skimage.graph._rag
skimage.future.graph.rag_boundary skimage.graph.rag_boundary
skimage.future.graph.rag_mean_color skimage.graph.rag_mean_color
skimage.future.graph.show_rag skimage.graph._rag.show_rag
skimage.measure.compare_mse skimage.metrics.mean_squared_error
skimage.measure.compare_psnr skimage.metrics.peak_signal_noise_ratio
skimage.morphology.grey.black_tophat skimage.morphology.black_tophat
skimage.morphology.grey.closing skimage.morphology.closing
skimage.morphology.grey.opening skimage.morphology.opening
skimage.morphology.grey.white_tophat skimage.morphology.white_tophat
skimage.morphology.greyreconstruct.reconstruction skimage.morphology.reconstruction
skimage.morphology.selem.ball skimage.morphology.ball
skimage.morphology.selem.cube skimage.morphology.footprints.cube
skimage.morphology.selem.diamond skimage.morphology.diamond
skimage.morphology.selem.disk skimage.morphology.disk
skimage.morphology.selem.octagon skimage.morphology.octagon
skimage.morphology.selem.octahedron skimage.morphology.octahedron
skimage.morphology.selem.rectangle skimage.morphology.footprints.rectangle
skimage.morphology.selem.square skimage.morphology.footprints.square
skimage.morphology.selem.star skimage.morphology.star
skimage.morphology.watershed skimage.segmentation.watershed
skimage.morphology.watershed.watershed skimage.segmentation.watershed
skimage.restoration.rolling_ball.ball_kernel skimage.restoration.ball_kernel
skimage.restoration.rolling_ball.ellipsoid_kernel skimage.restoration.ellipsoid_kernel
"""
