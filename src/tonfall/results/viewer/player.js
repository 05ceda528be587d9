// Plays the recording, or one segment of it. Split channels have a sound each, played together.

// A browser may land just short of the time that it was asked for.
const SEEK_ERROR_SECONDS = 0.02;

let sounds = [];
// What alone is played: a segment, or a passage that begins with one.
let onlySegment = null;
let shownTime = 0;
let nextFrame = 0;

const currentTime = () => toRecordingTime(sounds[0].currentTime);
const isPlaying = () => !sounds[0].paused;
const pause = () => sounds.forEach((sound) => sound.pause());

function loadSounds(blobs) {
  pause();
  for (const sound of sounds) URL.revokeObjectURL(sound.src);
  sounds = blobs.map((blob) => element("audio", { src: URL.createObjectURL(blob), preload: "auto" }));
  byId("sounds").replaceChildren(...sounds);
  if (sounds.length) sounds[0].onplay = sounds[0].onpause = sounds[0].ontimeupdate = follow;
  [onlySegment, shownTime] = [null, 0];
}

function seek(time) {
  for (const sound of sounds) sound.currentTime = toSoundTime(time);
  shownTime = time;
}

function play(segment) {
  onlySegment = segment;
  sounds.forEach((sound, index) => {
    sound.muted = Boolean(segment?.channel) && segment.channel !== index + 1;
    // Pausing before the sound has begun rejects the promise, which is no failure.
    sound.play().catch(() => {});
  });
}

function playFrom(time) {
  seek(time);
  revealSpan(time, time);
  play(null);
}

// If the recording is playing, it goes on from there.
function goTo(segment) {
  seek(segment.start);
  select(segment);
  revealSpan(segment.start, segment.end);
  revealLine(segment);
  if (isPlaying() && onlySegment) play(segment);
  follow();
}

function playSegment(segment) {
  goTo(segment);
  play(segment);
}

function playMoment({ segment, end }) {
  goTo(segment);
  play({ ...segment, end });
}

function follow() {
  if (!view) return;
  const time = currentTime();
  if (onlySegment && time >= onlySegment.end) pause();
  movePlayhead(shownTime, time);
  shownTime = time;
  byId("clock").textContent = `${clock(time)} / ${clock(view.duration)}`;
  byId("play").textContent = isPlaying() ? "Pause" : "Play";
  if (!isPlaying()) return;
  const isHeard = (segment) => segment?.start <= time + SEEK_ERROR_SECONDS && time < segment.end;
  const current = onlySegment || isHeard(view.selected) ? null : view.segments.findLast(isHeard);
  if (current) select(current);
  cancelAnimationFrame(nextFrame);
  nextFrame = requestAnimationFrame(follow);
}

byId("play").onclick = () => (isPlaying() ? pause() : playFrom(sounds[0].ended ? 0 : currentTime()));
