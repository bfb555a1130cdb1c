// For `node --import ratewatch/register`. The options come from the environment.
"use strict";

require("./index.js").instrument();
