"""Where each data set is published, and the checksums of the files that we have held."""

from purlrec.data.datasets.download import Source

COAT = Source(
    "coat",
    "https://www.cs.cornell.edu/~schnabts/mnar/coat.zip",
    {
        "train.ascii": "f9088c6e95fa9a42e8be6a92fc77252b95b969e34ed1299c611420da68680873",
        "test.ascii": "51fa28550f5bedebc6959d0e7b5e242b173c3c8d16317c7e49b89441304504ce",
        "user_features.ascii": "593b59c63a3f983575d3a770b32158fdfa4e2e4f63aafffdee70d1600ff072f8",
        "user_features_map.txt": "3b8c825ad4445d4a46a400629c5fb43c805ff5a7982b2e436b69e7262c8a013a",
        "item_features.ascii": "72b08cc0766d3e9899231aea90c815b5bb08e07dcfba569d5f182da649099f5a",
        "item_features_map.txt": "2675dfaa38b89a9cbb1997f0cfcd46ed7e0e366dc515d12d95508d1f356e5d25",
    },
)

KUAIREC = Source(
    "kuairec",
    "https://zenodo.org/records/18164998/files/KuaiRec.zip",
    {"big_matrix.csv": None, "small_matrix.csv": None},
)

MOVIELENS = Source(
    "ml-latest-small",
    "https://files.grouplens.org/datasets/movielens/ml-latest-small.zip",
    {
        "ratings.csv": "aa289ca83157595d0df6aea1be6a4ded676ddc4385472e8313a8ed9805352646",
        "movies.csv": "5a5f32dd9bb3797b8e728a1b98958789d2b13f294a69fdfbc5727f8a9611aa07",
    },
)

SNAP_URL = "https://snap.stanford.edu/data"
SNAP_CHECKSUMS = {
    "ca-GrQc": "a4d23217dd4575919c0f003a1cecb7c2764f22013d6c01f11653651ace976dea",
    "ca-HepPh": "bfb289b97d5b8025da0f9c39d9f9404c10ea9f190d877bad42128749e74237c4",
}
