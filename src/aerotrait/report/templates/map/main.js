import { dataOf } from "page/basics.js";
import { startMap } from "map/showing.js";

if (dataOf("map")) startMap();
