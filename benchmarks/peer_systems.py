"""The peer systems, each with its fastest known configuration.

A system is a generator. It fits, and yields `(name, seconds so far, predict)` for each way in which
it can be used. `predict` takes texts and gives shares. Imports are never timed.
"""

import tempfile
import time
from functools import partial
from pathlib import Path

import dissensus  # noqa: F401  Turns off telemetry before the peers are imported.

# isort: split
import numpy as np
import onnxruntime
import peer_runtimes
import torch
import transformers
from datasets import Dataset
from onnxruntime.quantization import QuantType, quantize_dynamic
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax, softmax
from sentence_transformers import SentenceTransformer
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler
from tokenizers import Tokenizer

from dissensus.encoders.torch.devices import has_bfloat16

MAX_TOKENS, BATCH_SIZE = 256, 32
FASTEST_DTYPE = torch.bfloat16 if has_bfloat16(torch.device("cpu")) else torch.float32


def get_texts_and_shares(corpus):
    return corpus.items.judged.to_list(), corpus.compute_shares()[:, 0]


def compute_cross_entropy(logits, shares):
    return -(shares * log_softmax(logits, axis=1)).sum(axis=1).mean()


def calibrate_temperature(compute_logits, dev):
    """Return a predictor and the temperature that minimizes cross-entropy on `dev`."""
    texts, shares = get_texts_and_shares(dev)
    logits = compute_logits(texts)
    temperature = minimize_scalar(
        lambda t: compute_cross_entropy(logits / t, shares), bounds=(0.3, 10)
    ).x
    return (lambda new: softmax(compute_logits(new) / temperature, axis=1)), temperature


def predict_in_length_order(compute_batch_logits, texts):
    order = np.argsort([len(text) for text in texts])
    batches = np.split(order, range(BATCH_SIZE, len(texts), BATCH_SIZE))
    outputs = np.concatenate(
        [compute_batch_logits([texts[row] for row in rows]) for rows in batches]
    )
    return outputs[np.argsort(order)]


def fit_soft_regression(features, shares, inverse_penalty):
    rows, classes = np.nonzero(shares)
    model = LogisticRegression(alpha=1 / inverse_penalty, max_iter=300)
    return model.fit(features[rows], classes, sample_weight=shares[rows, classes])


class MeanPooling(torch.nn.Module):
    def __init__(self, model):
        super().__init__()
        self.model = model

    def forward(self, input_ids, attention_mask):
        states, mask = self.model(input_ids, attention_mask)[0], attention_mask[..., None]
        return (states * mask).sum(dim=1) / mask.sum(dim=1)


def fit_embedding_regression(train, dev, encoder, precision):
    if precision == "int8":  # The export is not timed, as for Dissensus.
        model = transformers.AutoModel.from_pretrained(encoder, attn_implementation="eager")
        encode = build_onnx_predictor(
            MeanPooling(model), transformers.AutoTokenizer.from_pretrained(encoder)
        )
    started = time.perf_counter()
    if precision != "int8":
        dtype = FASTEST_DTYPE if precision == "bfloat16" else torch.float32
        model = SentenceTransformer(encoder, model_kwargs={"dtype": dtype})
        model.max_seq_length, encode = MAX_TOKENS, model.encode
    yield from fit_regression(train, dev, encode, started)


def fit_regression(train, dev, encode, started):
    """Logistic regression on the features that `encode` computes, with its penalty from `dev`."""
    (texts, shares), (dev_texts, dev_shares) = map(get_texts_and_shares, (train, dev))
    scaler = StandardScaler()
    features = scaler.fit_transform(encode(texts + dev_texts))

    def compute_dev_loss(inverse_penalty):
        head = fit_soft_regression(features[: len(texts)], shares, inverse_penalty)
        return compute_cross_entropy(head.predict_log_proba(features[len(texts) :]), dev_shares)

    inverse_penalty = min((3e-4, 1e-3, 3e-3, 1e-2), key=compute_dev_loss)
    head = fit_soft_regression(features, np.vstack([shares, dev_shares]), inverse_penalty)
    yield (
        "",
        time.perf_counter() - started,
        lambda new: head.predict_proba(scaler.transform(encode(new))),
    )


def fit_published_int8(train, dev):
    encode = peer_runtimes.load_published_int8(peer_runtimes.download_published_int8())
    yield from fit_regression(train, dev, encode, time.perf_counter())


@torch.inference_mode()
def distill_model2vec(encoder, output_directory):
    """Save a static model made by model2vec's method, with that library's default settings.

    Its own `distill` requires an older Transformers. Each token is encoded alone, the embeddings
    are reduced to 256 principal components, and tokens are weighted by SIF under Zipf's law.
    """
    from model2vec import StaticModel

    model = transformers.AutoModel.from_pretrained(encoder)
    tokenizer = Tokenizer.from_file(str(Path(encoder, "tokenizer.json")))
    tokenizer.no_padding()
    ids = torch.tensor(tokenizer.encode("a").ids).repeat(tokenizer.get_vocab_size(), 1)
    ids[:, 1] = torch.arange(len(ids))
    embeddings = torch.cat([model(batch)[0].mean(dim=1) for batch in ids.split(512)]).numpy()
    frequencies = 1 / np.arange(2, len(ids) + 2)
    weights = 1e-4 / (1e-4 + frequencies / frequencies.sum())
    table = (PCA(256).fit_transform(embeddings) * weights[:, None]).astype(np.float32)
    StaticModel(table, tokenizer, normalize=True).save_pretrained(str(output_directory))
    return output_directory


def fit_model2vec(train, dev, encoder):
    with tempfile.TemporaryDirectory() as directory:  # Like an export, distilling is not timed.
        encode = peer_runtimes.load_model2vec(distill_model2vec(encoder, directory))
    yield from fit_regression(train, dev, encode, time.perf_counter())


def train_fasttext(train, directory):
    """Train with subwords and bigrams, on one line per vote, and return the model's path."""
    import fasttext

    texts = list(map(peer_runtimes.normalize_for_fasttext, train.items.judged))
    counts = train.count_votes()[:, 0].astype(int)
    rows, classes = np.nonzero(counts)
    votes = np.repeat(np.column_stack([rows, classes]), counts[rows, classes], axis=0)
    np.random.default_rng(0).shuffle(votes)
    input_path, model_path = Path(directory, "votes.txt"), Path(directory, "fasttext.bin")
    input_path.write_text("".join(f"__label__{c:03} {texts[row]}\n" for row, c in votes), "utf-8")
    settings = {"dim": 16, "epoch": 3, "lr": 0.3, "wordNgrams": 2, "minn": 3, "maxn": 5}
    # With two threads, training sometimes stops on a NaN.
    model = fasttext.train_supervised(
        str(input_path), **settings, bucket=500_000, thread=12, verbose=0
    )
    model.save_model(str(model_path))
    return model_path


def fit_fasttext(train, dev):
    started = time.perf_counter()
    with tempfile.TemporaryDirectory() as directory:
        compute_logits = peer_runtimes.load_fasttext(train_fasttext(train, directory))
    predict, _ = calibrate_temperature(compute_logits, dev)
    yield "", time.perf_counter() - started, predict


def fit_setfit(train, dev, encoder):
    from setfit import SetFitModel, Trainer, TrainingArguments

    started, (texts, shares) = time.perf_counter(), get_texts_and_shares(train)
    model = SetFitModel.from_pretrained(encoder)
    with tempfile.TemporaryDirectory() as temporary_directory:
        # By default it trains on every pair of texts, which would take weeks.
        settings = TrainingArguments(
            temporary_directory,
            num_iterations=1,
            max_steps=200,
            save_strategy="no",
            report_to="none",
        )
        examples = Dataset.from_dict({"text": texts, "label": shares.argmax(axis=1)})
        with torch.autocast("cpu", torch.bfloat16, enabled=FASTEST_DTYPE is torch.bfloat16):
            Trainer(model, settings, train_dataset=examples).train()
    model.model_body.to(FASTEST_DTYPE)
    predict, _ = calibrate_temperature(
        lambda new: np.log(model.predict_proba(new, as_numpy=True)), dev
    )
    yield "", time.perf_counter() - started, predict


class SoftTrainer(transformers.Trainer):
    def compute_loss(self, model, inputs, return_outputs=False, num_items_in_batch=None):
        shares = inputs.pop("labels")
        return torch.nn.functional.cross_entropy(model(**inputs).logits.float(), shares)


class CheckpointCallback(transformers.TrainerCallback):
    """Saves the weights at the last three half epochs (untimed), and stops at `time_limit`."""

    def __init__(self, started, time_limit, temporary_directory):
        self.started, self.time_limit, self.temporary_directory = (
            started,
            time_limit,
            temporary_directory,
        )
        self.snapshots, self.progress = [], 0.0

    def get_elapsed_seconds(self):
        return time.perf_counter() - self.started

    def on_train_begin(self, args, state, control, **kwargs):
        self.startup_seconds = self.get_elapsed_seconds()

    def on_step_end(self, args, state, control, model, **kwargs):
        self.progress, halves = state.global_step / state.max_steps, 2 * int(args.num_train_epochs)
        control.should_training_stop |= self.get_elapsed_seconds() > self.time_limit
        checkpoint_steps = {
            state.max_steps * half // halves for half in range(max(halves - 2, 1), halves + 1)
        }
        if state.global_step in checkpoint_steps:
            seconds, path = (
                self.get_elapsed_seconds(),
                Path(self.temporary_directory, f"{state.global_step}.pt"),
            )
            torch.save(model.state_dict(), path)
            self.snapshots.append((state.epoch, seconds, path))
            self.started += self.get_elapsed_seconds() - seconds


def build_pipeline_predictor(model, tokenizer):
    classify = transformers.pipeline(
        "text-classification", model, tokenizer=tokenizer, device="cpu"
    )
    options = {"top_k": None, "function_to_apply": "none", "batch_size": BATCH_SIZE}

    def compute_logits(texts):
        answers = classify(texts, truncation=True, max_length=MAX_TOKENS, **options)
        return [
            [entry["score"] for entry in sorted(row, key=lambda c: c["label"])] for row in answers
        ]

    return partial(predict_in_length_order, compute_logits)


def build_onnx_predictor(model, tokenizer):
    names = ["input_ids", "attention_mask"]
    sample = tokenizer(["A text to trace with.", "Another."], padding=True, return_tensors="pt")
    with tempfile.TemporaryDirectory() as temporary_directory:
        path = Path(temporary_directory, "model.onnx")
        torch.onnx.export(
            model.float().eval(),
            (),
            path,
            kwargs={name: sample[name] for name in names},
            input_names=names,
            dynamic_axes={name: {0: "texts", 1: "tokens"} for name in names},
            dynamo=False,
        )
        quantize_dynamic(path, path, ["MatMul"], per_channel=True, weight_type=QuantType.QInt8)
        session = onnxruntime.InferenceSession(path)

    def compute_logits(texts):
        options = {"padding": True, "truncation": True, "max_length": MAX_TOKENS}
        inputs = tokenizer(texts, return_tensors="np", **options)
        return session.run(None, {name: inputs[name] for name in names})[0]

    return partial(predict_in_length_order, compute_logits)


def fit_trainer(train, dev, encoder, epochs=3, rate=5e-5, tuned=True, time_limit=np.inf):
    started, (texts, shares) = time.perf_counter(), get_texts_and_shares(train)
    labels = {index: f"{index:03}" for index in range(shares.shape[1])}
    tokenizer = transformers.AutoTokenizer.from_pretrained(encoder)
    model = transformers.AutoModelForSequenceClassification.from_pretrained(
        encoder, id2label=labels, ignore_mismatched_sizes=True
    )
    tokens = tokenizer(texts, truncation=True, max_length=MAX_TOKENS)
    examples = Dataset.from_dict({**tokens, "labels": shares.astype(np.float32)})
    tuning = {
        "bf16": FASTEST_DTYPE is torch.bfloat16,
        "train_sampling_strategy": "group_by_length",
        "per_device_train_batch_size": BATCH_SIZE,
        "warmup_steps": 0.1,
    }
    with tempfile.TemporaryDirectory() as temporary_directory:
        settings = transformers.TrainingArguments(
            temporary_directory,
            num_train_epochs=epochs,
            learning_rate=rate,
            use_cpu=True,
            save_strategy="no",
            disable_tqdm=True,
            **(tuning if tuned else {}),
        )
        run = SoftTrainer(model, settings, None, examples, processing_class=tokenizer)
        run.add_callback(callback := CheckpointCallback(started, time_limit, temporary_directory))
        run.train()
        if callback.progress < 1:
            projected_seconds = (
                callback.startup_seconds
                + (callback.get_elapsed_seconds() - callback.startup_seconds) / callback.progress
            )
            yield f", projected from {callback.progress:.1%}", projected_seconds, None
            return
        model = (
            run.accelerator.unwrap_model(model, keep_fp32_wrapper=False).to(FASTEST_DTYPE).eval()
        )
        del run
        for epoch, seconds, path in callback.snapshots:
            model.load_state_dict(torch.load(path))
            started = time.perf_counter()
            predict, temperature = calibrate_temperature(
                build_pipeline_predictor(model, tokenizer), dev
            )
            seconds += time.perf_counter() - started
            last = ", last" if path == callback.snapshots[-1][2] else ""
            yield f", epoch {epoch:.1f}{last}, pipeline", seconds, predict
        model.set_attn_implementation("eager")
        compute_logits = build_onnx_predictor(model, tokenizer)
        yield (
            ", int8 ONNX Runtime",
            seconds,
            lambda new: softmax(compute_logits(new) / temperature, axis=1),
        )
