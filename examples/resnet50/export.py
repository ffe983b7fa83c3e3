"""Writes torchvision's ResNet-50, untrained, for `xtc compile`."""

import argparse

import torch
import torchvision

import xtc_torch


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-model", "--model", default="resnet50", help="another of torchvision's classifiers")
    parser.add_argument("-classes", "--classes", type=int, default=1000, help="default: %(default)s")
    parser.add_argument("-size", "--size", type=int, default=224, help="the images' side; default: %(default)s")
    parser.add_argument("-o", dest="output", help="default: MODEL.pb")
    options = parser.parse_args()
    if options.model not in torchvision.models.list_models(torchvision.models):
        parser.error(f"torchvision has no classifier '{options.model}'")
    if min(options.classes, options.size) < 1:
        parser.error("-classes and -size must be at least 1")

    torch.manual_seed(0)
    # Auxiliary heads would add outputs that only training has.
    settings = {"aux_logits": False, "init_weights": True} if options.model in ("googlenet", "inception_v3") else {}
    model = torchvision.models.get_model(options.model, num_classes=options.classes, **settings)
    xtc_torch.export(model, torch.zeros(2, 3, options.size, options.size), options.output or f"{options.model}.pb")


if __name__ == "__main__":
    main()
