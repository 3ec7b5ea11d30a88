// The photos: those that were embedded, and those in a folder that the reader chooses.
// Files are read in the browser, and the page can send nothing anywhere.

import { data, imageNames } from "./data.js";
import { announce, byId, counted, whole } from "./dom.js";

const PHOTO = /\.(avif|bmp|gif|jfif|jp2|jpe?g|png|tiff?|webp)$/i;
const NAMED_AFTER = /\.(json|txt|xml)$/i;

let files;
const loading = new Map();
const unreadable = new Set();

const partsOf = (path) => path.normalize().toLowerCase().split(/[\\/]/).reverse();
const stemOf = (name) => name.replace(NAMED_AFTER, "").replace(PHOTO, "");

/** Among namesakes, the one whose path ends most like the image's. None if that is a tie. */
function closest(parts, namesakes) {
  const fits = namesakes.map(({ path }) => {
    const shared = parts.findIndex((part, at) => at > 0 && part !== path[at]);
    // A namesake in another subfolder is another photo. The last part is the chosen folder's name.
    const isElsewhere = shared === 1 && path.length > 2;
    return isElsewhere ? 0 : 2 * (shared < 0 ? parts.length : shared) + (path[0] === parts[0]);
  });
  const best = fits.reduce((a, b) => Math.max(a, b), 1);
  return fits.indexOf(best) === fits.lastIndexOf(best) ? namesakes[fits.indexOf(best)] : undefined;
}

function chooseFolder(chosen) {
  const byStem = Map.groupBy(
    [...chosen]
      .filter((file) => PHOTO.test(file.name))
      .map((file) => ({ file, path: partsOf(file.webkitRelativePath || file.name) })),
    ({ path }) => stemOf(path[0]),
  );
  const found = imageNames.map((name) => {
    const parts = partsOf(name.replace(/^image (?=\S+$)/, ""));
    return closest(parts, byStem.get(stemOf(parts[0])) ?? [])?.file;
  });
  // One file cannot be the photo of two images.
  const claims = Map.groupBy(found, (file) => file);
  files = found.map((file) => (claims.get(file).length === 1 ? file : undefined));
  loading.clear();
  unreadable.clear();
  describePhotos();
  announce("photos");
}

async function loadPhoto(image) {
  const probe = new Image();
  probe.src = URL.createObjectURL(files[image]);
  await new Promise((settle) => Object.assign(probe, { onload: settle, onerror: settle }));
  if (probe.naturalWidth)
    return { url: probe.src, size: [probe.naturalWidth, probe.naturalHeight] };
  unreadable.add(image);
  describePhotos();
  return data.photos[image];
}

/** A promise of the photo's `url` and `size`, or of nothing. */
export function photoOf(image) {
  if (!files?.[image]) return Promise.resolve(data.photos[image]);
  if (!loading.has(image)) loading.set(image, loadPhoto(image));
  return loading.get(image);
}

function describePhotos() {
  const embedded = Object.keys(data.photos).length;
  const lacking = data.missingPhotos.length;
  const sentences = [];
  if (files) {
    const found = files.filter(Boolean).length;
    sentences.push(`The folder has ${whole(found)} of ${counted(files.length, "photo")}.`);
    if (found < files.length)
      sentences.push(`Missing, or there more than once: ${whole(files.length - found)}.`);
    if (unreadable.size) sentences.push(`Found but unreadable: ${whole(unreadable.size)}.`);
  } else {
    if (embedded)
      sentences.push(
        `This page holds ${whole(embedded)} of ${counted(imageNames.length, "photo")}.`,
      );
    if (lacking) sentences.push(`Missing or unreadable: ${whole(lacking)}.`);
    sentences.push(
      data.images.areAnonymous
        ? "These images came without names. Give each target a file_name to see its photo."
        : "Your photos are read in this browser, and are not uploaded.",
    );
  }
  byId("photo-note").textContent = sentences.join(" ");
}

byId("folder").addEventListener("change", (event) => chooseFolder(event.target.files));
describePhotos();
