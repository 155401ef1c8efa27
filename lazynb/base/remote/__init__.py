"""Files in object stores and on the web. Their libraries are imported on use."""
