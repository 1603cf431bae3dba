"""`Model.learn` beside `train`, on the same two-layer classifier, data, batches and steps."""

import time

from catlearn import datasets, losses, nn, optim, train
from tests.model.models import Classifier, starting_weights


def main() -> None:
    xs, labels = datasets.iris()
    xs, start = (xs - xs.mean(0)) / xs.std(0), starting_weights()
    net, descent = nn.dense(4, 8, "tanh") >> nn.dense(8, 3), optim.sgd(0.01)

    def through_model(epochs, size):
        return Classifier.learn(xs, labels, start, epochs, size, progress=False)

    def through_train(epochs, size):
        return train(
            net,
            xs,
            labels,
            loss=losses.softmax_cross_entropy,
            optimizer=descent,
            params=Classifier.leaves(start),
            epochs=epochs,
            batch_size=size,
            progress=False,
        )

    print("| Iris, 4-8-3 | `Model.learn` | `train` | Ratio | Accuracy |")
    print("|---|---|---|---|---|")
    for epochs, size in [(200, 1), (200, 16), (2000, 16), (2000, 150)]:
        best = dict.fromkeys((through_model, through_train), float("inf"))
        for _ in range(5):
            for way in best:
                before = time.process_time()
                way(epochs, size)
                best[way] = min(best[way], time.process_time() - before)
        ours, peer = best.values()
        right = Classifier.predict(xs, through_model(epochs, size)).argmax(1) == labels
        print(
            f"| {epochs:,} epochs, batches of {size} | {ours:.3f} s | {peer:.3f} s "
            f"| {ours / peer:.2f} | {right.mean():.1%} |"
        )
