// The shaders. Every texture is computed from a block's colour, so the page needs no picture from the game.

import { BackSide, Color, DoubleSide, ShaderMaterial, Vector3, Vector4 } from './three.module.min.js'
import { TEXTURES } from './looks.js'

export const LIGHTS = 8
export const SIGHT = 62

export const uniforms = {
  sun: { value: new Vector3(0, 1, 0) },
  daylight: { value: new Color() },
  horizon: { value: new Color() },
  zenith: { value: new Color() },
  night: { value: 0 },
  seconds: { value: 0 },
  focus: { value: new Vector3() }, // the bot's feet
  peephole: { value: 0 }, // the radius within which what hides the bot from the camera is left out
  lights: { value: Array.from({ length: LIGHTS }, () => new Vector4()) }
}

const COMMON = `
${TEXTURES.map((name, index) => `#define ${name.toUpperCase()} ${index}`).join('\n')}
uniform vec3 sun, daylight, horizon, zenith, focus;
uniform float night, seconds, peephole;
uniform vec4 lights[${LIGHTS}];
float chance(vec3 p) {
  p = fract(p * 0.1031);
  p += dot(p, p.zyx + 31.32);
  return fract((p.x + p.y) * p.z);
}`

const TERRAIN_VERTEX = `${COMMON}
attribute vec3 tint;
attribute vec4 surface;
varying vec3 place, light;
flat varying vec3 colour, facing;
flat varying int look;
void main() {
  place = (modelMatrix * vec4(position, 1.)).xyz;
  facing = vec3(0.);
  facing[int(surface.w) % 3] = surface.w >= 3. ? 1. : -1.;
  colour = tint;
  look = int(surface.z);
  float lamps = 0.;
  for (int i = 0; i < ${LIGHTS}; i++) {
    vec3 towards = lights[i].xyz - place;
    float near = max(0., 1. - length(towards) / 11.);
    lamps += lights[i].w * near * near * (0.7 + 0.3 * dot(normalize(towards), facing));
  }
  vec3 sky = daylight * (0.7 + 0.12 * facing.y + 0.24 * max(0., dot(facing, sun * sign(sun.y)))) * surface.x;
  light = (max(sky, vec3(0.24, 0.25, 0.3)) + vec3(1.15, 0.88, 0.55) * min(lamps, 1.) * (1. - sky.g)) * surface.y;
  if (look == GLOW) light = vec3(1.15);
  gl_Position = projectionMatrix * viewMatrix * vec4(place, 1.);
}`

const TERRAIN_FRAGMENT = `${COMMON}
varying vec3 place, light;
flat varying vec3 colour, facing;
flat varying int look;
vec3 textured() {
  vec3 inside = mod(place - facing * 0.01, 256.), block = floor(inside), texel = floor(inside * 8.);
  vec3 cell = texel - block * 8.;
  vec2 face = facing.y != 0. ? cell.xz : facing.x != 0. ? cell.zy : cell.xy;
  float grain = chance(texel) - 0.5;
  vec3 base = colour;
  float shade = grain * 0.05;
  if (look == MOTTLED || look == GLOW) shade = grain * 0.13;
  if (look == LEAVES) shade = grain * 0.36;
  if (look == TURF) {
    shade = grain * 0.13;
    base.r += 0.05 * sin(place.x * 0.11) * sin(place.z * 0.13);
    if (facing.y <= 0. && face.y < 5.5 + chance(vec3(texel.xz, 1.))) base = vec3(0.55, 0.4, 0.27);
  }
  if (look == BARK) shade = (chance(vec3(texel.xz, floor(texel.y / 4.))) - 0.5) * 0.3 + grain * 0.06;
  if (look == PLANKS) shade += (chance(block + floor(face.y / 2.) * 9.) - 0.5) * 0.12 - mod(face.y, 2.) * 0.11;
  if (look == BRICKS) {
    bool joint = mod(face.y, 4.) == 0. || mod(face.x + floor(face.y / 4.) * 2., 4.) == 0.;
    shade = grain * 0.16 - (joint ? 0.17 : -0.05);
  }
  if (look == FRAMED) shade += max(abs(face.x - 3.5), abs(face.y - 3.5)) > 3. ? -0.25 : 0.05;
  if (look == ORE && chance(floor(texel / 2.) + 7.) < 0.66) { base = vec3(0.55, 0.55, 0.57); shade = grain * 0.13; }
  float detail = clamp(1.5 - distance(place, cameraPosition) / 36., 0.15, 1.); // far texels would shimmer
  float terrace = (mod(block.y, 3.) - 1.) * 0.06 * facing.y; // or a step that faces away could not be seen
  return base * (1. + shade * detail + (chance(block) - 0.5) * 0.05 + terrace);
}
void main() {
  vec3 chest = focus + vec3(0., 1., 0.), line = normalize(chest - cameraPosition), offset = place - cameraPosition;
  float along = dot(offset, line), aside = length(offset - line * along);
  bool hides = along < distance(chest, cameraPosition) - 1.5 && place.y > focus.y + 1.05;
  if (hides && aside < peephole * (0.8 + 0.2 * chance(floor(place * 8. + 0.5)))) discard;
  vec3 seen = textured() * light;
  #ifdef CLEAR
    float ripple = sin(place.x * 2.1 + seconds * 1.3) * sin(place.z * 1.7 - seconds) * 0.05;
    seen = mix(seen, horizon, pow(1. - abs(dot(normalize(offset), facing)), 4.) * 0.6) * (1. + ripple);
    float alpha = look == FRAMED ? 0.35 : 0.74;
  #else
    float alpha = 1.;
  #endif
  float fog = smoothstep(${SIGHT * 0.5}.0, ${SIGHT}.0, distance(place.xz, focus.xz));
  gl_FragColor = vec4(mix(seen, horizon, fog), alpha);
}`

const SKY_VERTEX = `
varying vec3 ray;
void main() {
  ray = position;
  gl_Position = (projectionMatrix * vec4(mat3(viewMatrix) * position, 1.)).xyww;
}`

const SKY_FRAGMENT = `${COMMON}
varying vec3 ray;
void main() {
  vec3 way = normalize(ray);
  float up = smoothstep(0.02, 0.5, way.y), risen = smoothstep(0.02, 0.14, way.y), toSun = dot(way, sun);
  vec3 sky = mix(horizon, zenith, up);
  vec3 above = vec3(1., 0.9, 0.65) * (smoothstep(0.9975, 0.998, toSun) + pow(max(toSun, 0.), 40.) * 0.25);
  above += vec3(0.8, 0.85, 0.95) * smoothstep(0.9987, 0.999, -toSun);
  above += step(0.9965, chance(floor(way * 260.) + 300.)) * night * 0.8;
  vec2 cloud = floor(way.xz / max(way.y, 0.01) * 3.5 + vec2(seconds * 0.02, 0.));
  float covered = step(1.32, chance(vec3(cloud, 5.) + 99.) * 0.6 + chance(vec3(floor(cloud / 2.), 9.) + 99.) * 1.1);
  sky = mix(sky + above * risen * step(0.01, zenith.b), daylight, covered * 0.6 * risen * up * step(0.01, zenith.b));
  gl_FragColor = vec4(sky, 1.);
}`

const terrain = { uniforms, vertexShader: TERRAIN_VERTEX, fragmentShader: TERRAIN_FRAGMENT }
export const opaque = new ShaderMaterial(terrain)
export const clear = new ShaderMaterial({ ...terrain, defines: { CLEAR: '' }, transparent: true, side: DoubleSide })
export const sky = new ShaderMaterial({
  uniforms, vertexShader: SKY_VERTEX, fragmentShader: SKY_FRAGMENT, side: BackSide, depthWrite: false
})
