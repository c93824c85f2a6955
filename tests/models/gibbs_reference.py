"""Ten Gibbs models on the unit square with a free boundary, and their moments.

The moments come from 20,000 or 40,000 draws each by spatstat 3.6-0 (Baddeley, Rubak and Turner). For each
statistic, by its name in our trace: the mean, its standard error, the standard deviation, its standard error.
"""

CASES = {
    "strauss": (
        [{"type": "intensity", "beta": 100}, {"type": "strauss", "gamma": 0.5, "r": 0.07}],
        {"n_objects": (62.2731, 0.0321, 6.4248, 0.0229), "strauss": (15.6268, 0.0243, 4.8577, 0.0185)},
    ),
    "hardcore": (
        [
            {"type": "intensity", "beta": 100},
            {"type": "hardcore", "h": 0.06},
            {"type": "strauss", "gamma": 1, "r": 0.12},
        ],
        {"n_objects": (51.7832, 0.0384, 5.4323, 0.0272), "strauss": (42.2478, 0.0729, 10.312, 0.0535)},
    ),
    "strauss_hard": (
        [
            {"type": "intensity", "beta": 100},
            {"type": "strauss", "gamma": 0.5, "r": 0.07},
            {"type": "hardcore", "h": 0.03},
        ],
        {"n_objects": (57.9404, 0.0302, 6.0417, 0.0214), "strauss": (11.5414, 0.0197, 3.9436, 0.0147)},
    ),
    "diggle_gratton": (
        [
            {"type": "intensity", "beta": 100},
            {"type": "diggle_gratton", "delta": 0.02, "rho": 0.08, "kappa": 1},
        ],
        {"n_objects": (58.389, 0.0429, 6.0637, 0.0305), "diggle_gratton": (-8.34232, 0.0215, 3.04, 0.0169)},
    ),
    "geyer": (
        [{"type": "intensity", "beta": 40}, {"type": "geyer", "gamma": 1.4, "r": 0.07, "sat": 2}],
        {"n_objects": (72.9282, 0.0814, 10.006, 0.0506), "geyer": (90.9606, 0.162, 20.117, 0.105)},
    ),
    "area_interaction": (
        [{"type": "intensity", "beta": 40}, {"type": "area_interaction", "eta": 3, "r": 0.05}],
        {
            "n_objects": (62.0564, 0.0716, 9.3148, 0.049),
            "area_interaction": (-16.0108, 0.0334, 4.4949, 0.0248),
        },
    ),
    "multitype_strauss": (
        [
            {"type": "intensity", "beta": [70, 40]},
            {
                "type": "multitype_strauss",
                "gamma": [[0.3, 0.7], [0.7, 0.5]],
                "r": [[0.08, 0.05], [0.05, 0.1]],
            },
        ],
        {
            "n_objects": (63.4267, 0.0333, 6.3239, 0.0219),
            "intensity_0": (38.2512, 0.0253, 4.9005, 0.0181),
            "intensity_1": (25.1755, 0.0218, 4.2467, 0.0144),
            "multitype_strauss_0_0": (4.97678, 0.0129, 2.4433, 0.0106),
            "multitype_strauss_0_1": (5.35935, 0.0122, 2.3926, 0.00987),
            "multitype_strauss_1_1": (4.97458, 0.0134, 2.6514, 0.0114),
        },
    ),
    "triplets": (
        [{"type": "intensity", "beta": 100}, {"type": "triplets", "gamma": 0.4, "r": 0.08}],
        {"n_objects": (77.9409, 0.0544, 7.3354, 0.0331), "triplets": (3.864, 0.016, 2.268, 0.014)},
    ),
    "softcore": (
        [{"type": "intensity", "beta": 80}, {"type": "softcore", "sigma": 0.05, "kappa": 0.5}],
        {"n_objects": (43.549, 0.0378, 5.127, 0.0271), "softcore": (6.5345, 0.0167, 2.4108, 0.0148)},
    ),
    "strauss_trend": (
        [
            {"type": "intensity", "beta": 200},
            {"type": "strauss", "gamma": 0.5, "r": 0.06},
            {"type": "trend", "bx": -2, "by": 0},
        ],
        {
            "n_objects": (58.5054, 0.0466, 6.5047, 0.0346),
            "strauss": (11.7979, 0.0278, 4.1586, 0.0229),
            "trend_x": (22.0632, 0.0219, 3.1884, 0.0171),
            "trend_y": (29.2637, 0.027, 3.7572, 0.0185),
        },
    ),
}
