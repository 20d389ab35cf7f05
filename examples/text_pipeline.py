"""Classifying text
================

Text as sparse TF-IDF rows into a linear SVM, whose weights name the words that decide.
"""

from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline

import svmfast

topics = {
    "cooking": [
        "simmer the onions in butter until soft",
        "bake the bread in a hot oven",
        "whisk the eggs with sugar and butter",
        "roast the onions and garlic in the oven",
        "knead the dough and bake until brown",
        "season the soup with salt and garlic",
    ],
    "sailing": [
        "reef the sail before the wind rises",
        "drop the anchor in a sheltered harbour",
        "the boat heels in a strong wind",
        "leave the harbour on the morning tide",
        "hoist the sail and raise the anchor",
        "the tide carried the boat off course",
    ],
}
texts = [text for group in topics.values() for text in group]
labels = [topic for topic, group in topics.items() for _ in group]

model = make_pipeline(TfidfVectorizer(stop_words="english"), svmfast.SVC(kernel="linear", C=10))
model.fit(texts, labels)
predicted = model.predict(["fry garlic in butter", "wind against tide"])
print("Predicted:", *predicted)

words = model[0].get_feature_names_out()[model[-1].coef_.toarray()[0].argsort()]
print("For cooking:", *words[:4], "\nFor sailing:", *words[-4:])

# With more words than texts, nearly every row is a support vector, and the report says so.
print(svmfast.diagnose(model, texts, labels))
