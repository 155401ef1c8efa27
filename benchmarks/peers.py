"""scikit-learn by its fastest route, giving lazynb's default probabilities, and other peers."""

import numpy as np
from scipy.special import softmax
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.naive_bayes import CategoricalNB, GaussianNB, MultinomialNB


class MixedNB:
    """Fitted on a pandas frame with no missing values."""

    def __init__(self, frame):
        y, labels = frame["y"].factorize(sort=True)
        self.labels = np.asarray(labels)
        self.numbers = [name for name in frame if frame[name].dtype.kind == "f"]
        texts = [name for name in frame if name not in (*self.numbers, "y")]
        # Column by column in memory, which is how CategoricalNB reads it.
        codes, self.levels = np.empty((len(texts), len(frame)), dtype=np.int64), {}
        for row, name in zip(codes, texts, strict=True):
            row[:], self.levels[name] = frame[name].factorize()
        self.categorical = CategoricalNB().fit(codes.T, y)
        self.gaussian = GaussianNB(var_smoothing=0).fit(frame[self.numbers].to_numpy(), y)
        # Each model adds the empirical prior; the smoothed one is counted once instead.
        counts = self.gaussian.class_count_
        self.correction = np.log(counts + 1) - 2 * np.log(counts)

    def joint(self, codes, numbers):
        categorical = self.categorical.predict_joint_log_proba(codes)
        return categorical + self.gaussian.predict_joint_log_proba(numbers) + self.correction

    def of_row(self, row):
        codes = np.array([[levels.get_loc(row[name]) for name, levels in self.levels.items()]])
        return softmax(self.joint(codes, np.array([[row[name] for name in self.numbers]]))[0])

    def of_frame(self, frame):
        codes = np.empty((len(self.levels), len(frame)), dtype=np.int64)
        for row, (name, levels) in zip(codes, self.levels.items(), strict=True):
            seen, values = frame[name].factorize()
            row[:] = levels.get_indexer(values)[seen]
        return softmax(self.joint(codes.T, frame[self.numbers].to_numpy()), axis=1)


def refitted(frame):
    """A model of any table. scikit-learn needs its gaps filled first."""
    gaps = frame.columns[frame.isna().any()]
    fills = {name: frame[name].mean() if frame[name].dtype.kind == "f" else "" for name in gaps}
    return MixedNB(frame.fillna(fills) if fills else frame)


def of_text(texts, labels, text):
    vectorizer = CountVectorizer(token_pattern=r"\w+")
    model = MultinomialNB().fit(vectorizer.fit_transform(texts), labels)
    return model.predict_proba(vectorizer.transform([text]))[0]


def lightgbm(frame, row):
    """One row's probabilities from a refit with LightGBM's defaults, on all cores."""
    from lightgbm import Dataset, train

    y, labels = frame["y"].factorize(sort=True)
    X, asked, texts = np.empty((len(row), len(frame))), [], []
    for at, (name, value) in enumerate(row.items()):
        if isinstance(value, str):
            X[at], levels = frame[name].factorize()
            asked.append(levels.get_loc(value))
            texts.append(at)
        else:
            X[at] = frame[name].to_numpy()
            asked.append(value)
    settings = {"objective": "multiclass", "num_class": len(labels), "verbose": -1}
    return train(settings, Dataset(X.T, y, categorical_feature=texts)).predict(np.array([asked]))[0]


def _right(learned, tested):
    model = MixedNB(learned)
    return (model.labels[model.of_frame(tested).argmax(axis=1)] == tested["y"].to_numpy()).sum()


def cross_validated(frame, folds):
    """The accuracy of a refit for each fold."""
    fold = np.arange(len(frame)) % folds
    return sum(_right(frame[fold != k], frame[fold == k]) for k in range(folds)) / len(frame)


def backtested(frame, age, periods):
    """The accuracy of a refit before each period. `age` is each row's, in whole periods."""
    right = sum(_right(frame[age > period], frame[age == period]) for period in range(periods))
    return right / (age < periods).sum()


def mllib(frame, row):
    """Spark's own indexers and NaiveBayes. It has no mixed model, so it fits one for each kind."""
    from pyspark.ml.classification import NaiveBayes
    from pyspark.ml.feature import OneHotEncoder, StringIndexer, VectorAssembler

    texts = [name for name, kind in frame.dtypes if kind == "string" and name != "y"]
    numbers = [name for name, kind in frame.dtypes if kind == "double"]
    codes, flags = [f"{name}_code" for name in texts], [f"{name}_flag" for name in texts]
    indexer = StringIndexer(
        inputCols=[*texts, "y"], outputCols=[*codes, "label"], stringOrderType="alphabetAsc"
    ).fit(frame)
    encoder = OneHotEncoder(inputCols=codes, outputCols=flags, dropLast=False).fit(
        indexer.transform(frame)
    )
    asked = frame.sparkSession.createDataFrame([row | {"y": indexer.labelsArray[-1][0]}])
    joint = 0
    for kind, columns in (("multinomial", flags), ("gaussian", numbers)):
        assembler = VectorAssembler(inputCols=columns, outputCol="features")
        table, query = (
            assembler.transform(encoder.transform(indexer.transform(f))) for f in (frame, asked)
        )
        model = NaiveBayes(modelType=kind).fit(table)
        joint = joint + model.transform(query).first()["rawPrediction"].toArray()
    return softmax(joint - model.pi.toArray())
