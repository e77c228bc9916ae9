"""What is to be predicted: classes, sets of classes or numbers, each with its loss and its calibration."""
