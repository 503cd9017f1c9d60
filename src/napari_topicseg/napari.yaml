name: napari-topicseg
display_name: TopicSeg
visibility: public
categories: [Annotation, Segmentation]
contributions:
  commands:
    - id: napari-topicseg.images
      title: Open a folder of images
      python_name: napari_topicseg.gui.widgets.images:ImagesWidget
    - id: napari-topicseg.discover
      title: Discover topics in a folder of images
      python_name: napari_topicseg.gui.widgets.discover:DiscoverWidget
    - id: napari-topicseg.label
      title: Paint classes and segment a folder of images
      python_name: napari_topicseg.gui.widgets.label:LabelWidget
    - id: napari-topicseg.objects
      title: Count and measure objects
      python_name: napari_topicseg.gui.widgets.objects:ObjectsWidget
    - id: napari-topicseg.score
      title: Score the segmentation
      python_name: napari_topicseg.gui.widgets.score:ScoreWidget
    - id: napari-topicseg.read_folder
      title: Open a folder or a file in TopicSeg
      python_name: napari_topicseg.gui.contributions:get_reader
    - id: napari-topicseg.use_layers
      title: Use selected layers in TopicSeg
      python_name: napari_topicseg.gui.contributions:use_selected_layers
  widgets:
    - command: napari-topicseg.images
      display_name: Images
    - command: napari-topicseg.discover
      display_name: Discover
    - command: napari-topicseg.label
      display_name: Label
    - command: napari-topicseg.objects
      display_name: Objects
    - command: napari-topicseg.score
      display_name: Score
  readers:
    - command: napari-topicseg.read_folder
      accepts_directories: true
      filename_patterns: [
        "*project.json", "*.topicseg-sample",
        "*.png", "*.jpg", "*.jpeg", "*.jpe", "*.jfif", "*.bmp", "*.webp", "*.gif",
        "*.tif", "*.tiff", "*.btf", "*.tf2", "*.tf8", "*.svs", "*.qptiff", "*.stk", "*.lsm",
        "*.zarr", "*.czi", "*.nd2", "*.lif", "*.nii", "*.nii.gz",
        "*.mrc", "*.mrcs", "*.map", "*.rec", "*.h5", "*.hdf5",
      ]
  sample_data:
    # napari insists that a sample command returns layers. A reader may add them itself.
    - uri: napari-topicseg://sample/scenes.topicseg-sample
      reader_plugin: napari-topicseg
      key: scenes
      display_name: Synthetic scenes
    - uri: napari-topicseg://sample/nuclei.topicseg-sample
      reader_plugin: napari-topicseg
      key: nuclei
      display_name: Synthetic nuclei (3D, two channels)
  menus:
    napari/layers/segment:
      - command: napari-topicseg.use_layers
      - command: napari-topicseg.label
