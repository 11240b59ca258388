"""The model of train.py for workers: it loads once, and resumes each trial from its checkpoint."""

import pickle

from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier

from sweeplet import trial

images, labels = load_digits(return_X_y=True)
x_train, x_val, y_train, y_val = train_test_split(
    images / 16, labels, test_size=0.25, stratify=labels, random_state=0
)


def train() -> None:
    model = MLPClassifier(
        hidden_layer_sizes=[trial.param("hidden", 64)],
        activation=trial.param("activation", "relu"),
        learning_rate_init=trial.param("lr", 1e-3),
        batch_size=32,
        random_state=trial.seed(),
    )
    done = 0
    if saved := trial.restore():
        done, model = saved.step, pickle.loads((saved.path / "model.pickle").read_bytes())
    for epoch in range(done + 1, trial.fidelity(9) + 1):
        if trial.should_stop():
            break
        model.partial_fit(x_train, y_train, classes=range(10))
        trial.report(epoch, loss=model.loss_, val_accuracy=model.score(x_val, y_val))
        with trial.save(epoch) as folder:
            (folder / "model.pickle").write_bytes(pickle.dumps(model))


if __name__ == "__main__":
    trial.serve(train)
