"""What a pretrained sentence encoder makes of prose. Its libraries load only when a job has some."""
