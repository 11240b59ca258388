"""Score a support vector machine on one of five folds of scikit-learn's handwritten digits."""

import argparse

from sklearn.datasets import load_digits
from sklearn.model_selection import StratifiedKFold
from sklearn.svm import SVC

FOLDS = 5


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--c", type=float, default=1, help="the price of a misclassified image")
    parser.add_argument("--gamma", type=float, default=0.1, help="the kernel's inverse width")
    parser.add_argument("--fold", type=int, default=0, help="the one to hold out, from 0")
    args = parser.parse_args()

    images, labels = load_digits(return_X_y=True)
    # The split has a seed of its own, so that a fold holds the same images in every trial.
    splits = list(StratifiedKFold(FOLDS, shuffle=True, random_state=0).split(images, labels))
    train, held_out = splits[args.fold % FOLDS]
    model = SVC(C=args.c, gamma=args.gamma).fit(images[train] / 16, labels[train])
    print(f"accuracy={model.score(images[held_out] / 16, labels[held_out]):.4f}")


if __name__ == "__main__":
    main()
