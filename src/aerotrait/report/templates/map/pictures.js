/** A plot's picture on each date, as [{date, canvas}] or a promise of that. */
export function plotPictures(_trial, _plotId) {
  return [];
}
