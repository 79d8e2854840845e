"""Classifies an image with ResNet-50, compiled once for every batch size.

With no argument the image is a photograph that comes with scikit-image.
"""

import sys

import numpy as np
import onnx_models
import skimage.data
from PIL import Image, ImageOps
from transformers import AutoConfig

import tenfuse

MEAN, DEVIATION = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32)


def main(image_paths: list[str]) -> None:
    path = onnx_models.resnet50()
    classify = tenfuse.compile(tenfuse.from_onnx(path))

    image = Image.open(image_paths[0]) if image_paths else Image.fromarray(skimage.data.chelsea())
    square = np.asarray(ImageOps.fit(image.convert("RGB"), (224, 224)), np.float32)
    pixels = ((square / 255 - MEAN) / DEVIATION).transpose(2, 0, 1)
    batches = (np.stack([pixels]), np.stack([pixels[..., ::-1], pixels]))
    runs = [([batch], classify(batch)) for batch in batches]

    labels = AutoConfig.from_pretrained(onnx_models.RESNET).id2label
    odds = np.exp(runs[0][1][0][0])
    for label in np.argsort(-odds)[:3]:
        print(f"{odds[label] / odds.sum():6.1%}  {labels[label]}")
    onnx_models.check_against_onnxruntime(path, runs)


if __name__ == "__main__":
    main(sys.argv[1:])
