"""The commits of the encoders that Dissensus chooses itself, so that a fit is reproducible."""

PINNED_REVISIONS = {
    "CAMeL-Lab/bert-base-arabic-camelbert-mix": "9be352797bdf28a9ae21e2ae582aaaca7abdb22d",
    "FacebookAI/roberta-base": "e2da8e2f811d1448a5b465c236feacd80ffbac7b",
    "FacebookAI/roberta-large-mnli": "2a8f12d27941090092df78e4ba6f0928eb5eac98",
    "FacebookAI/xlm-roberta-base": "e73636d4f797dec63c3081bb6ed5c7b0bb3f2089",
    "MoritzLaurer/mDeBERTa-v3-base-mnli-xnli": "8adb042d524ecd5c26d3e3ba0e3fbcf7e2d0864c",
    "PartAI/TookaBERT-Base": "fa5ca89df5670700d9325b8872ac65c17cb24582",
    "UBC-NLP/MARBERTv2": "fe88db9db8ccdb0c4e1627495f405c44a5f89066",
    "almanach/camembert-base": "a75967561c78f2aa81cc41045378d3b4ee25af9e",
    "cardiffnlp/twitter-roberta-base-sentiment-latest": "3216a57f2a0d9c45a2e6c20157c20c49fb4bf9c7",
    "cardiffnlp/twitter-xlm-roberta-base-sentiment": "f2f1202b1bdeb07342385c3f807f9c07cd8f5cf8",
    "cl-nagoya/ruri-v3-130m": "e3114c6ee10dbab8b4b235fbc6dcf9dd4d5ac1a6",
    "cross-encoder/nli-deberta-v3-base": "6c749ce3425cd33b46d187e45b92bbf96ee12ec7",
    "cross-encoder/stsb-roberta-base": "d576534b67143e2c70ee9966d7fdbf5835728d13",
    "dbmdz/bert-base-turkish-cased": "b6e1de16c983e0f2c70664591ea3f22810072608",
    "dccuchile/bert-base-spanish-wwm-cased": "c4d86612f51b4f46759c8390d1798c2febe71b93",
    "deepset/gbert-base": "d50cb1df9660ff2de1af8a5362d322b3d5a1a28a",
    "facebook/bart-large-mnli": "d7645e127eaf1aefc7862fd59a17a5aa8558b8ce",
    "google-bert/bert-base-multilingual-cased": "3f076fdb1ab68d5b2880cb87a0886f315b8146f8",
    "google-bert/bert-base-uncased": "86b5e0934494bd15c9632b12f734a8a67f723594",
    "google/muril-base-cased": "afd9f36c7923d54e97903922ff1b260d091d202f",
    "hfl/chinese-roberta-wwm-ext": "5c58d0b8ec1d9014354d691c538661bf00bfdb44",
    "indobenchmark/indobert-base-p1": "c2cd0b51ddce6580eb35263b39b0a1e5fb0a39e2",
    "intfloat/e5-base-v2": "f52bf8ec8c7124536f0efb74aca902b2995e5bcd",
    "intfloat/multilingual-e5-base": "d128750597153bb5987e10b1c3493a34e5a4502a",
    "klue/bert-base": "77c8b3d707df785034b4e50f2da5d37be5f0f546",
    "neuralmind/bert-base-portuguese-cased": "94d69c95f98f7d5b2a8700c420230ae10def0baa",
    "sdadas/mmlw-roberta-base": "3afc79f75b26629881f9991571b0a444d5d22fa4",
    "sentence-transformers/all-MiniLM-L6-v2": "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
    "sentence-transformers/all-mpnet-base-v2": "e8c3b32edf5434bc2275fc9bab85f82640a19130",
    "sentence-transformers/distiluse-base-multilingual-cased-v2": (
        "bfe45d0732ca50787611c0fe107ba278c7f3f889"
    ),
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2": (
        "e8f8c211226b894fcb81acc59f3b34ba3efd5f42"
    ),
    "sentence-transformers/paraphrase-multilingual-mpnet-base-v2": (
        "4328cf26390c98c5e3c738b4460a05b95f4911f5"
    ),
    "sergeyzh/BERTA": "914c8c8aed14042ed890fc2c662d5e9e66b2faa7",
    "unitary/toxic-bert": "4d6c22e74ba2fdd26bc4f7238f50766b045a0d94",
}
