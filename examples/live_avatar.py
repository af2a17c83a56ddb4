"""docs/guides/live-avatar.md, with emulated SlimeVR trackers and a stand-in for the avatar, all on 127.0.0.1."""

import re
import socket
import struct
import time
from contextlib import suppress
from threading import Thread

import numpy as np
from guide import enter_new_folder, expect, follow
from pythonosc.osc_packet import OscPacket

import nocam
from nocam.body import rotations as rot
from nocam.body.synthetic import stroll
from nocam.imu.simulate import as_reported, simulate_imu

HOST, RATE = "127.0.0.1", 50
PLACES = {"pelvis": 6, "left_thigh": 7, "right_thigh": 8, "left_shank": 9, "right_shank": 10}  # SlimeVR's numbers
HANDSHAKE, ACCELERATION, SENSOR_INFO, ROTATION = 3, 4, 15, 17
bones = {"Hips": [], "LeftLowerLeg": []}


def new_socket():
    opened = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
    opened.bind((HOST, 0))
    return opened


def avatar(receiver):
    """Keeps each bone's x y z and its quaternion's x y z w, where an avatar program would draw them."""
    while True:
        for timed in OscPacket(receiver.recv(2048)).messages:
            if timed.message.address == "/VMC/Ext/Bone/Pos" and timed.message.params[0] in bones:
                bones[timed.message.params[0]].append(timed.message.params[1:])


def trackers(port):
    """Their wearer stands still until the avatar appears, and then walks."""
    sockets = {site: new_socket() for site in PLACES}

    def send(site, kind, payload):
        sockets[site].sendto(struct.pack(">iq", kind, 0) + payload, (HOST, port))

    for site, place in PLACES.items():
        send(site, HANDSHAKE, struct.pack(">7iB", 0, 0, 0, 0, 0, 0, 22, 0) + bytes([0xA0, 0, 0, 0, 0, place]))
        send(site, SENSOR_INFO, struct.pack(">BBBHBBB", 0, 1, 1, 0, 1, place, 0))
    frame, due = 0, time.monotonic()
    with suppress(ConnectionError):  # nocam has quit
        while frame < len(streams[0].time):
            for stream in streams:
                wxyz = stream.wxyz[frame]
                free = stream.acceleration[frame] - rot.rotate(rot.inverse(wxyz), np.array([0, 0, 9.81]))
                send(stream.name, ACCELERATION, struct.pack(">3fB", *free, 0))
                send(stream.name, ROTATION, struct.pack(">BB4fB", 0, 1, *np.roll(wxyz, -1), 0))
            frame, due = frame + bool(bones["Hips"]), due + 1 / RATE
            time.sleep(max(due - time.monotonic(), 0))


def switch_on(line):
    if listening := re.match(rf"Listening to slimevr://{HOST}:(\d+)", line):
        Thread(target=trackers, args=[int(listening[1])], daemon=True).start()


enter_new_folder("live-avatar")
streams = as_reported(simulate_imu(stroll(1.75, RATE).cut(slice(RATE, None)), PLACES)).recording("").streams
receiver = new_socket()
Thread(target=avatar, args=[receiver], daemon=True).start()

changes = {
    "slimevr://0.0.0.0": f"slimevr://{HOST}:0 --sites {','.join(PLACES)} --countdown 2 --seconds 8",
    ":39539": f":{receiver.getsockname()[1]}",
}
follow("live-avatar", changes, switch_on)

print()
expect(len(bones["Hips"]) > 100, f"the avatar got {len(bones['Hips'])} poses.")
hips, knees = np.array(bones["Hips"]), np.array(bones["LeftLowerLeg"])
way = np.linalg.norm(np.diff(hips[::20, :3], axis=0), axis=1).sum()
bend = np.degrees(2 * np.arccos(np.abs(knees[:, 6]).min()))
expect(way > 1 and 45 < bend < 85, f"it walked {way:.1f} m, and its left knee bent by up to {bend:.0f}°.")
kept = nocam.load_motion("session.npz")
way = np.linalg.norm(kept.positions[-1, 0] - kept.positions[0, 0])
expect(way > 1, f"session.npz holds the walk: {len(kept)} frames, {way:.1f} m.")
