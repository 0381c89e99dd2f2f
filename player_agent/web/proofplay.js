/*!
 * Proofplay's client for HTML5 players. docs/players/web.md is its manual.
 * SPDX-License-Identifier: Apache-2.0
 *
 * It is ES5, and needs only Promise, IndexedDB and XMLHttpRequest, because players keep their browser for life.
 */

/**
 * @typedef {object} ProofplayOptions
 * @property {string} [url] The endpoint. By default, the one that the player enrolled with.
 * @property {string} [token] A token from `proofplay token`, for a player that does not enrol.
 * @property {string} [name] The database. Each screen that one browser drives needs its own.
 * @property {boolean} [allowHttp] Send the token without TLS to another machine, as inside a VPN.
 * @property {boolean} [hasClockBattery] The device keeps its time while it is switched off.
 * @property {boolean} [neverSleeps] The device never suspends, so a jump of its clock is always a step.
 * @property {number} [uploadSeconds] The time between uploads.
 * @property {number} [stallSeconds] How long a video may stand still, in all, and still be a play.
 * @property {number} [maxLines] The most lines to keep. Past it, the oldest are dropped.
 */

/**
 * @typedef {object} ProofplayStatus
 * @property {string} screenId
 * @property {number} boot
 * @property {number} backlogLines
 * @property {number} droppedLines
 * @property {number | null} clockOffsetMs The server's clock minus this boot's. Null until it has answered.
 * @property {number | null} secondsSinceUpload
 * @property {boolean} isReplaced Another player has enrolled for this screen, so new plays are set aside.
 * @property {string | null} uploadError
 * @property {string | null} storeError
 */

/** @typedef {"play" | "partial"} ProofplayOutcome */

/**
 * @typedef {object} ProofplayAiring Only the first call counts. Each resolves once the line is stored.
 * @property {() => Promise<ProofplayOutcome>} end It ran to its end.
 * @property {() => Promise<ProofplayOutcome>} fail It did not.
 */

/**
 * @typedef {object} ProofplayClient
 * @property {(video: HTMLVideoElement, order: string, content: string) => Promise<ProofplayOutcome>} track
 * @property {(order: string, content: string) => ProofplayAiring} play
 * @property {(order: string, content: string, durationMs: number,
 *     how?: {partial?: boolean, agoMs?: number}) => Promise<ProofplayOutcome>} record
 * @property {() => Promise<boolean>} flush Uploads now. True if the server confirmed everything.
 * @property {() => Promise<ProofplayStatus>} status
 * @property {() => Promise<void>} close
 */

/* exported Proofplay */
var Proofplay = (function () {
  "use strict";

  var VERSION = "0.1.0";
  var MINUTE = 60000;
  var HOUR = 60 * MINUTE;
  var MAX_SKEW_MS = 2 * MINUTE; // The server takes a clock that is this near its own at its word.
  var JUMP_MS = 30000; // The system clock and the monotonic one have parted.
  var LONGEST_SLEEP_MS = 45 * 24 * HOUR;
  var MAX_UPLOAD_LINES = 500;
  var FEWEST_LINES = 16; // One packet. Only a 413 goes below.

  /**
   * One run of the monotonic clock. Its lines are stamped with `originMs` plus that clock.
   *
   * @typedef {object} Boot
   * @property {string} id Sorts by age.
   * @property {number} number
   * @property {string} token
   * @property {number} originMs
   * @property {number | null} offsetMs What the server's clock is ahead of this one, if that is known.
   * @property {number | null} epoch Shared by boots between which the system clock was not seen to break.
   * @property {number | null} earlierOffsetMs The system clock's offset, as last measured before this boot.
   */

  /** @typedef {Boot & {lastSeq: number, lines: number, seenMs: number}} StoredBoot */
  /** @typedef {{boot: Boot, seq: number, text: string}} Line */
  /** @typedef {{status: number, text: string, header: (name: string) => string}} Answer */

  /**
   * What the pages of one player share. Its instants are those of the system clock.
   *
   * @typedef {object} Shared
   * @property {string} url
   * @property {string} token
   * @property {string} givenToken The last one that came as an option.
   * @property {string} code The last one that enrolled this player.
   * @property {string} attempt Lets an enrolment be repeated if its answer is lost.
   * @property {number} pages
   * @property {number} lines
   * @property {number} dropped
   * @property {number} epoch
   * @property {number} seenMs When a page last ran.
   * @property {number | null} offsetMs Of the system clock, as last measured.
   * @property {number} dueMs
   * @property {number} failures
   */

  /** @typedef {{lines: IDBObjectStore, boots: IDBObjectStore, shared: Shared}} Stores */

  // Small things

  function ignore() {}

  /** @param {string} code @param {string} message */
  function failure(code, message) {
    var error = /** @type {Error & {code: string}} */ (new Error(message));
    error.code = code;
    return error;
  }

  /** @param {any} error */
  function describe(error) {
    return String((error && (error.message || error.name)) || error);
  }

  /** @param {string} text @param {number} width */
  function padded(text, width) {
    return ("000000000000" + text).slice(-width);
  }

  /** @param {number} digits */
  function randomHex(digits) {
    var bytes = crypto.getRandomValues(new Uint8Array(digits));
    var text = "";
    for (var i = 0; i < digits; i++) text += (bytes[i] & 15).toString(16);
    return text;
  }

  /** @param {number} one @param {number} other */
  function agree(one, other) {
    return Math.abs(one - other) <= MAX_SKEW_MS;
  }

  /** @param {string} name @param {unknown} value @param {number} least @param {number} most */
  function checkNumber(name, value, least, most) {
    if (typeof value === "number" && value >= least && value <= most) return value;
    throw failure("bad_input", name + " is " + value + ", but must be a number from " + least + " to " + most + ".");
  }

  /** @param {string} name @param {unknown} id */
  function checkId(name, id) {
    var characters = typeof id === "string" ? id.replace(/[\ud800-\udbff][\udc00-\udfff]/g, "x") : ";";
    // eslint-disable-next-line no-control-regex
    if (characters.length <= 64 && !/[;\x00-\x1f\x7f-\x9f\ud800-\udfff]/.test(characters)) return id;
    throw failure(
      "bad_input",
      name + " is " + JSON.stringify(id) + ", but must be text of up to 64 characters, with no ';' and no " +
        "control character."
    );
  }

  /** @param {string} order @param {string} content */
  function checkIds(order, content) {
    return checkId("The order", order) + ";" + checkId("The content", content);
  }

  /** @param {string | undefined} url @param {boolean | undefined} allowHttp */
  function checkUrl(url, allowHttp) {
    var parts = /^(https?):\/\/([^\s/@?#]+)[^\s?#]*$/i.exec(url || "");
    if (!parts) throw failure("bad_input", url + " is not an address such as https://ingest.example.com.");
    var isLoopback = /^(localhost|127(\.\d+){3}|\[::1\])(:\d+)?$/.test(parts[2]);
    if (parts[1].toLowerCase() === "http" && !isLoopback && !allowHttp) {
      throw failure("bad_input", url + " would show the token to the network. Use https, or allowHttp.");
    }
    var link = document.createElement("a"); // Spells it as `responseURL` will.
    link.href = parts[0];
    return link.href.replace(/\/+$/, "");
  }

  /** @param {string} token */
  function screenOf(token) {
    try {
      var name = /** @type {string[]} */ (/^pp\d+\.([\w-]+)\.[\w-]+$/.exec(token))[1];
      return decodeURIComponent(escape(atob(name.replace(/-/g, "+").replace(/_/g, "/"))));
    } catch (error) {
      throw failure("bad_input", "The token is not one that `proofplay token` printed.");
    }
  }

  /** A fraction of the cycle, so that a fleet does not call all at once. @param {string} screenId */
  function placeOf(screenId) {
    var place = 0;
    for (var i = 0; i < screenId.length; i++) place = (place * 31 + screenId.charCodeAt(i)) % 1000003;
    return (place * 0.6180339887498949) % 1;
  }

  // The link

  /**
   * Rejects if no answer comes from this very address.
   *
   * @param {string} url
   * @param {Record<string, string>} headers
   * @param {string | ArrayBuffer | null} body
   * @returns {Promise<Answer>}
   */
  function exchange(url, headers, body) {
    return new Promise(function (resolve, reject) {
      var request = new XMLHttpRequest();
      request.open(body === null ? "GET" : "POST", url);
      request.timeout = body === null ? 30000 : 2 * MINUTE;
      Object.keys(headers).forEach(function (name) {
        request.setRequestHeader(name, headers[name]);
      });
      request.onloadend = function () {
        if (!request.status) return reject(failure("no_answer", "The server did not answer."));
        if (request.responseURL && request.responseURL !== url) {
          return reject(failure("no_answer", "The request was redirected. Check the address, proxy or portal."));
        }
        resolve({
          status: request.status,
          text: request.responseText,
          header: function (name) {
            return request.getResponseHeader(name) || "";
          },
        });
      };
      request.send(body);
    });
  }

  /** @param {Answer} answer */
  function explain(answer) {
    var sentence = answer.header("Proofplay-Time") ? answer.text.trim() : "Check the address, proxy or portal.";
    return "The server answered " + answer.status + ". " + sentence.slice(0, 300);
  }

  /** @param {string} text @returns {Promise<string | ArrayBuffer>} Gzip from Chromium 80 on. */
  function packed(text) {
    if (typeof CompressionStream === "undefined") return Promise.resolve(text);
    return new Response(new Blob([text]).stream().pipeThrough(new CompressionStream("gzip"))).arrayBuffer();
  }

  // The store

  /** @param {string} name */
  function openStore(name) {
    /** @type {Promise<IDBDatabase> | null} */
    var connection = null;

    /** @returns {Promise<IDBDatabase>} */
    function connect() {
      return new Promise(function (resolve, reject) {
        var request = indexedDB.open(name, 1);
        request.onupgradeneeded = function () {
          request.result.createObjectStore("lines");
          request.result.createObjectStore("boots", { keyPath: "id" });
          request.result.createObjectStore("shared");
        };
        request.onsuccess = function () {
          request.result.onversionchange = disconnect;
          resolve(request.result);
        };
        request.onerror = function () {
          reject(request.error);
        };
      });
    }

    function disconnect() {
      if (connection) connection.then(function (database) { database.close(); }, ignore);
      connection = null;
    }

    /**
     * Runs `work` in one transaction, which excludes every other page. Resolves once that is on the disk.
     *
     * @param {(stores: Stores, done: () => void) => void} work Calls `done` after its last change to `shared`.
     * @returns {Promise<Shared>}
     */
    function change(work) {
      connection = connection || connect();
      var changed = connection.then(function (database) {
        return new Promise(function (resolve, reject) {
          var transaction = database.transaction(["lines", "boots", "shared"], "readwrite", { durability: "strict" });
          var reading = transaction.objectStore("shared").get(0);
          reading.onsuccess = function () {
            /** @type {Shared} */
            var shared = reading.result || {
              url: "", token: "", givenToken: "", code: "", attempt: "", pages: 0, lines: 0, dropped: 0,
              epoch: 0, seenMs: 0, offsetMs: null, dueMs: 0, failures: 0,
            };
            var before = JSON.stringify(shared);
            transaction.oncomplete = function () {
              resolve(shared);
            };
            var lines = transaction.objectStore("lines");
            work({ lines: lines, boots: transaction.objectStore("boots"), shared: shared }, function () {
              if (JSON.stringify(shared) !== before) transaction.objectStore("shared").put(shared, 0);
            });
          };
          transaction.onabort = function () {
            reject(transaction.error || new Error("IndexedDB gave up a transaction."));
          };
        });
      });
      changed.then(null, disconnect); // The next change connects anew.
      return changed;
    }

    /** @param {(shared: Shared) => void} edit */
    function share(edit) {
      return change(function (stores, done) {
        edit(stores.shared);
        done();
      });
    }

    /**
     * Visits the boots, oldest first, for as long as `visit` calls `next`.
     *
     * @param {Stores} stores
     * @param {string} after
     * @param {(boot: StoredBoot, next: () => void) => void} visit
     * @param {() => void} atEnd
     */
    function eachBoot(stores, after, visit, atEnd) {
      var request = stores.boots.openCursor(IDBKeyRange.lowerBound(after, true));
      request.onsuccess = function () {
        var cursor = request.result;
        if (cursor) visit(cursor.value, cursor.continue.bind(cursor, undefined));
        else atEnd();
      };
    }

    /**
     * Visits a boot's first lines.
     *
     * @param {Stores} stores
     * @param {Boot} boot
     * @param {number} most
     * @param {(lines: Line[]) => void} then
     */
    function firstLines(stores, boot, most, then) {
      /** @type {Line[]} */
      var lines = [];
      var request = stores.lines.openCursor(IDBKeyRange.bound([boot.id, 0], [boot.id, Infinity]));
      request.onsuccess = function () {
        var cursor = request.result;
        if (!cursor || lines.length >= most) return then(lines);
        lines.push({ boot: boot, seq: /** @type {[string, number]} */ (cursor.key)[1], text: cursor.value });
        cursor.continue();
      };
    }

    /** @param {Stores} stores @param {StoredBoot} boot @param {Line[]} lines @param {() => void} then */
    function erase(stores, boot, lines, then) {
      if (!lines.length) return then();
      var range = IDBKeyRange.bound([boot.id, lines[0].seq], [boot.id, lines[lines.length - 1].seq]);
      var counting = stores.lines.count(range); // Another page may have sent some of them too.
      counting.onsuccess = function () {
        stores.lines.delete(range);
        stores.shared.lines -= counting.result;
        boot.lines -= counting.result;
        if (boot.lines) stores.boots.put(boot);
        else stores.boots.delete(boot.id);
        then();
      };
    }

    /**
     * Drops the oldest lines. A boot's last one goes last, as the server sees a hole only before a line.
     *
     * @param {Stores} stores
     * @param {number} keep
     * @param {number} spared Of each boot.
     * @param {() => void} then
     */
    function drop(stores, keep, spared, then) {
      eachBoot(stores, "", function (boot, next) {
        if (stores.shared.lines <= keep) return then();
        if (boot.lines <= spared) return next();
        firstLines(stores, boot, Math.min(boot.lines - spared, stores.shared.lines - keep), function (lines) {
          stores.shared.dropped += lines.length;
          erase(stores, boot, lines, next);
        });
      }, spared ? drop.bind(null, stores, keep, 0, then) : then);
    }

    return {
      share: share,
      disconnect: disconnect,

      /**
       * Stores one boot's lines. Storing them twice is harmless.
       *
       * @param {Line[]} lines
       * @param {number} maxLines
       * @param {(shared: Shared) => void} edit
       */
      add: function (lines, maxLines, edit) {
        return change(function (stores, done) {
          var reading = stores.boots.get(lines[0].boot.id);
          reading.onsuccess = function () {
            /** @type {StoredBoot} */
            var boot = reading.result || JSON.parse(JSON.stringify(lines[0].boot));
            if (!reading.result) boot.lastSeq = boot.lines = 0;
            if (boot.offsetMs === null && boot.epoch !== null) boot.offsetMs = lines[0].boot.offsetMs;
            lines.forEach(function (line) {
              if (line.seq <= boot.lastSeq) return;
              stores.lines.put(line.text, [boot.id, line.seq]);
              boot.lastSeq = line.seq;
              boot.lines++;
              stores.shared.lines++;
            });
            var hasEnded = lines[lines.length - 1].text.split(";")[4] === "shutdown";
            boot.seenMs = hasEnded ? -Infinity : Date.now();
            stores.boots.put(boot);
            edit(stores.shared);
            if (stores.shared.lines > maxLines) drop(stores, Math.floor(maxLines * 0.99), 1, done);
            else done();
          };
        });
      },

      /** Notes that a boot is still running. @param {Boot} boot @param {(shared: Shared) => void} edit */
      touch: function (boot, edit) {
        return change(function (stores, done) {
          var reading = stores.boots.get(boot.id);
          reading.onsuccess = function () {
            if (reading.result) {
              reading.result.seenMs = Date.now();
              stores.boots.put(reading.result);
            }
            edit(stores.shared);
            done();
          };
        });
      },

      /** The oldest lines of the first boot whose id is past `after`. @param {string} after @param {number} most */
      oldest: function (after, most) {
        /** @type {Line[]} */
        var oldest = [];
        return change(function (stores) {
          eachBoot(stores, after, function (boot) {
            firstLines(stores, boot, most, function (lines) {
              oldest = lines;
            });
          }, ignore);
        }).then(function () {
          return oldest;
        });
      },

      /** @param {Line[]} lines */
      remove: function (lines) {
        return change(function (stores, done) {
          var reading = stores.boots.get(lines[0].boot.id);
          reading.onsuccess = function () {
            if (reading.result) erase(stores, reading.result, lines, done);
          };
        });
      },

      /** @param {(boot: StoredBoot) => boolean} revise True if it changed the boot. @param {(shared: Shared) => void} edit */
      reviseBoots: function (revise, edit) {
        return change(function (stores, done) {
          edit(stores.shared);
          eachBoot(stores, "", function (boot, next) {
            if (revise(boot)) stores.boots.put(boot);
            next();
          }, done);
        });
      },
    };
  }

  /** @typedef {ReturnType<typeof openStore>} Store */

  /**
   * A closing page's transactions may never run. `localStorage` is written at once, so its last lines wait there.
   *
   * @param {string} name
   */
  function openJournal(name) {
    var prefix = name + ":journal:";

    /** @template T @param {() => T} work @param {T} otherwise Some players switch `localStorage` off. */
    function tried(work, otherwise) {
      try {
        return work();
      } catch (error) {
        return otherwise;
      }
    }

    return {
      /** @param {Line[]} lines */
      write: function (lines) {
        tried(function () {
          localStorage.setItem(prefix + lines[lines.length - 1].boot.id, JSON.stringify(lines));
        }, undefined);
      },

      /** @returns {{lines: Line[], forget: () => void}[]} */
      read: function () {
        return tried(function () {
          return Object.keys(localStorage).filter(function (key) {
            return key.indexOf(prefix) === 0;
          }).sort().map(function (key) {
            var lines = tried(function () { return JSON.parse(localStorage[key]); }, []);
            return { lines: lines, forget: localStorage.removeItem.bind(localStorage, key) };
          });
        }, []);
      },
    };
  }

  /** The first lines, as far as they are of one boot. @param {Line[]} lines @param {number} most */
  function ofOneBoot(lines, most) {
    return lines.slice(0, most).filter(function (line) {
      return line.boot.id === lines[0].boot.id;
    });
  }

  // Recording

  /**
   * Stamps lines, keeps them, and knows how far their clock is from the server's.
   *
   * @param {Store} store
   * @param {Shared} shared As it was when the page opened.
   * @param {number} maxLines
   * @param {(shared: Shared) => void} noteRunning Keeps `epoch` and `seenMs`.
   * @param {boolean} maySleep
   */
  function openRecorder(store, shared, maxLines, noteRunning, maySleep) {
    var page = padded(String(shared.pages), 10);
    var token = shared.token;
    var screenId = screenOf(token);
    var boots = 0;
    var seq = 0;
    var uuidPrefix = "";
    var systemOriginMs = 0; // The system clock minus the monotonic one, since its last step.
    var checkedMs = 0; // This and the next three are on the monotonic clock.
    var recordedMs = 0;
    var notedMs = 0;
    var measuredMs = 0;
    var reportedDrops = shared.dropped;
    var wasHidden = false;
    var saving = Promise.resolve();
    /** @type {Boot} */
    var boot;

    var recorder = {
      screenId: screenId,
      /** @type {Line[]} Not in the store yet, or refused by it. */
      unsaved: [],
      /** @type {((outcome: ProofplayOutcome, endMs: number) => void)[]} */
      underWay: [],
      /** @type {string | null} */
      error: null,
      dropped: 0,
      boot: function () { return boot; },
      shared: function () { return shared; },
      begin: begin,
      finish: finish,
      add: add,
      save: save,
      checkClock: checkClock,
      learnTime: learnTime,
      tend: tend,
    };

    function begin() {
      var digits = randomHex(18);
      uuidPrefix = [
        digits.slice(0, 8), digits.slice(8, 12), "8" + digits.slice(12, 15), "8" + digits.slice(15), "",
      ].join("-");
      checkedMs = performance.now();
      systemOriginMs = Date.now() - checkedMs;
      noteRunning(shared);
      seq = 0;
      boot = {
        id: page + "-" + padded(String(++boots), 6) + "-" + digits,
        number: parseInt(randomHex(13), 16) + 1,
        token: token,
        originMs: systemOriginMs,
        offsetMs: null,
        epoch: shared.epoch,
        earlierOffsetMs: shared.offsetMs,
      };
      add(";;boot", checkedMs, checkedMs);
    }

    /** Ends the boot, and the airings under way as `partial`. @param {number} endMs */
    function finish(endMs) {
      recorder.underWay.slice().forEach(function (end) {
        end("partial", endMs);
      });
      return add(";;shutdown", endMs, endMs);
    }

    /** @param {string} what Its order, content and type. @param {number} startMs @param {number} endMs */
    function add(what, startMs, endMs) {
      var start = Math.round(boot.originMs + startMs);
      var end = Math.max(start, Math.round(boot.originMs + endMs));
      var uuid = uuidPrefix + padded((++seq).toString(16), 12);
      var text = [boot.number, seq, what, start, end, screenId, uuid].join(";");
      recordedMs = performance.now();
      if (recorder.unsaved.push({ boot: boot, seq: seq, text: text }) > maxLines && recorder.error) {
        recorder.unsaved.shift();
        recorder.dropped++;
      }
      return save();
    }

    /** Never rejects: lines that the store refuses stay in memory, and are uploaded from there. */
    function save() {
      saving = saving.then(saveRest).then(null, function (error) {
        recorder.error = describe(error);
      });
      return saving;
    }

    /** @returns {Promise<void> | undefined} */
    function saveRest() {
      var lines = ofOneBoot(recorder.unsaved, MAX_UPLOAD_LINES);
      if (!lines.length) return undefined;
      return store.add(lines, maxLines, note).then(function (changed) {
        recorder.unsaved = without(recorder.unsaved, lines);
        recorder.error = null;
        refresh(changed);
        return saveRest();
      });
    }

    /** @param {Shared} stored */
    function refresh(stored) {
      stored.epoch = Math.max(stored.epoch, shared.epoch);
      shared = stored;
    }

    /** @param {Shared} stored */
    function note(stored) {
      notedMs = performance.now();
      if (shared.epoch > stored.epoch) {
        stored.epoch = shared.epoch;
        stored.seenMs = Date.now();
      }
      noteRunning(stored);
      stored.token = stored.token || token; // The browser's storage was cleared under the page.
      stored.url = stored.url || shared.url;
    }

    /**
     * A step of the system clock changes nothing, since lines are stamped by the monotonic one. But that one
     * stands still while the device sleeps, which looks like a step forward and must end the boot.
     */
    function checkClock() {
      var nowMs = performance.now();
      var jumpMs = Date.now() - nowMs - systemOriginMs;
      if (maySleep && jumpMs > JUMP_MS && jumpMs < LONGEST_SLEEP_MS) {
        // Unless the page was hidden, it may as well be a step. Then no later reading can date this boot.
        if (jumpMs > MAX_SKEW_MS && !wasHidden && !document.hidden) shared.epoch++;
        finish(checkedMs);
        begin();
      } else if (Math.abs(jumpMs) > JUMP_MS) {
        systemOriginMs += jumpMs;
        shared.epoch++;
        add(";;clock", nowMs, nowMs);
      }
      checkedMs = nowMs;
      wasHidden = document.hidden;
      return nowMs;
    }

    /** @param {number} serverMs The server's clock now. */
    function learnTime(serverMs) {
      var nowMs = checkClock();
      /** @type {Boot | null} */
      var doubted = null;
      var changeMs = boot.offsetMs === null ? 0 : serverMs - boot.originMs - nowMs - boot.offsetMs;
      var driftMs = (nowMs - measuredMs) / 1000; // Far more than any crystal's.
      if (Math.abs(changeMs) > MAX_SKEW_MS + driftMs) {
        doubted = boot; // Both clocks stood still at some point, as in a virtual machine that was paused.
        doubted.offsetMs = doubted.epoch = null;
        shared.epoch++;
        finish(nowMs);
        begin();
      }
      measuredMs = nowMs;
      var measured = boot;
      var offsetMs = (measured.offsetMs = Math.round(serverMs - boot.originMs - nowMs));
      var systemOffsetMs = serverMs - Date.now();
      var epoch = shared.epoch;

      /** @param {Boot} other */
      function revise(other) {
        if (doubted && other.id === doubted.id) other.offsetMs = other.epoch = null;
        else if (other.id === measured.id) other.offsetMs = offsetMs;
        else if (other.offsetMs !== null || other.epoch !== epoch) return false;
        // A clock that stops while the power is off shows no break. But it is then neither right, nor as wrong
        // as it was before.
        else if (!agree(systemOffsetMs, 0) && !agree(systemOffsetMs, other.earlierOffsetMs || 0)) return false;
        else other.offsetMs = systemOffsetMs;
        return true;
      }

      return save().then(function () {
        return store.reviseBoots(revise, function (stored) {
          stored.offsetMs = systemOffsetMs;
        });
      }).then(refresh, function (error) {
        recorder.error = describe(error);
      });
    }

    function tend() {
      var nowMs = checkClock();
      if (shared.dropped + recorder.dropped > reportedDrops) {
        reportedDrops = shared.dropped + recorder.dropped;
        add(";;dropped", nowMs, nowMs);
      } else if (nowMs - recordedMs >= 5 * MINUTE) {
        add(";;heartbeat", nowMs, nowMs);
      } else if (nowMs - notedMs >= MINUTE / 2) {
        notedMs = nowMs;
        store.touch(boot, note).then(refresh, ignore).then(save);
      }
    }

    return recorder;
  }

  /** @typedef {ReturnType<typeof openRecorder>} Recorder */

  /** @param {Line[]} lines @param {Line[]} gone */
  function without(lines, gone) {
    var last = gone[gone.length - 1];
    return lines.filter(function (line) {
      return line.boot.id !== last.boot.id || line.seq > last.seq;
    });
  }

  // Uploading

  /**
   * @param {Store} store
   * @param {Recorder} recorder
   * @param {string} url
   * @param {number} cycleMs
   */
  function openSender(store, recorder, url, cycleMs) {
    var placeMs = placeOf(recorder.screenId) * cycleMs;
    var dueMs = recorder.shared().dueMs;
    var failures = recorder.shared().failures;
    var linesAtOnce = MAX_UPLOAD_LINES;
    var notBeforeMs = 0; // This and the next are on the monotonic clock.
    var askedTimeMs = -Infinity;
    var rounds = Promise.resolve(true);
    var waitingRounds = 0;

    var sender = {
      /** @type {string | null} */
      error: null,
      /** @type {number | null} */
      confirmedMs: null,
      isReplaced: false,
      isStopped: false,
      upload: upload,
      tend: tend,
    };

    /** @param {Answer} answer */
    function refusal(answer) {
      notBeforeMs = performance.now() + Math.min(Number(answer.header("Retry-After")) * 1000 || 0, HOUR);
      return failure("refused", explain(answer));
    }

    function askTime() {
      var askedMs = (askedTimeMs = recorder.checkClock());
      var askedIn = recorder.boot();
      return exchange(url + "/healthz?" + randomHex(12), {}, null).then(function (answer) {
        var serverMs = Number(answer.header("Proofplay-Time"));
        if (!serverMs) throw refusal(answer);
        if (sender.isStopped) return undefined;
        var answeredMs = recorder.checkClock();
        if (recorder.boot() !== askedIn) throw failure("slept", "The device slept while it asked for the time.");
        return recorder.learnTime(serverMs + (answeredMs - askedMs) / 2);
      });
    }

    /** Resolves to whether the lines were confirmed. @param {Line[]} lines Of one boot. @param {Shared} shared */
    function post(lines, shared) {
      var boot = lines[0].boot;
      var text = lines.map(function (line) { return line.text + "\n"; }).join("");
      var isOwnScreen = screenOf(boot.token) === recorder.screenId;
      return packed(text).then(function (body) {
        var nowMs = recorder.checkClock();
        var running = recorder.boot();
        if (running.offsetMs === null) throw failure("slept", "The device slept during the upload.");
        var isSameScreen = shared.token && screenOf(shared.token) === screenOf(boot.token);
        var offsetMs = boot.id === running.id ? running.offsetMs : boot.offsetMs;
        /** @type {Record<string, string>} */
        var headers = {
          Authorization: "Bearer " + (isSameScreen ? shared.token : boot.token),
          "Content-Type": "text/plain",
          "Proofplay-Agent": "proofplay-web/" + VERSION,
          "Proofplay-Backlog": String(Math.max(shared.lines + recorder.unsaved.length - lines.length, 0)),
          // What that boot's clock would say now, so that the server corrects its lines if it was wrong.
          "Proofplay-Clock": String(Math.round(running.originMs + nowMs + running.offsetMs - (offsetMs || 0))),
        };
        if (offsetMs === null) headers["Proofplay-Unverified"] = "1";
        // A right clock asks for no correction. If a sleep delays the request, its lines are then held, not moved.
        else if (Math.abs(offsetMs) > JUMP_MS) headers["Proofplay-Boot"] = String(boot.number);
        if (body !== text) headers["Content-Encoding"] = "gzip";
        return exchange(url + "/v1/uploads", headers, body).then(null, function (error) {
          // Twice in a row: the link may not stay up for this many lines.
          if (failures) linesAtOnce = Math.min(Math.max(lines.length >> 1, FEWEST_LINES), linesAtOnce);
          throw error;
        });
      }).then(function (answer) {
        if (answer.status === 413 && lines.length > 1) {
          linesAtOnce = lines.length >> 1;
          return false;
        }
        if (answer.status === 401 && !isOwnScreen) throw failure("other_screen", explain(answer));
        if (answer.status !== 202) throw refusal(answer);
        failures = 0;
        linesAtOnce = Math.min(Math.floor(linesAtOnce * 1.125) + 1, MAX_UPLOAD_LINES);
        sender.confirmedMs = performance.now();
        if (isOwnScreen) sender.isReplaced = Boolean(answer.header("Proofplay-Replaced"));
        return true;
      });
    }

    /** Only the page that runs a boot can measure its clock. @param {StoredBoot} boot */
    function mayBeAnotherPages(boot) {
      return boot.offsetMs === null && boot.epoch !== null && agree(boot.seenMs, Date.now());
    }

    /**
     * Sends the stored boots whose ids are past `after`, and then what is only in memory.
     *
     * @param {string} after
     * @returns {Promise<boolean>} Whether no boot was passed over.
     */
    function sendFrom(after) {
      var reading = Promise.all([store.oldest(after, linesAtOnce), store.share(ignore)]);
      return reading.then(null, function (error) {
        recorder.error = describe(error);
        return /** @type {[Line[], Shared]} */ ([[], recorder.shared()]);
      }).then(function (read) {
        var isStored = read[0].length > 0;
        var lines = isStored ? read[0] : ofOneBoot(recorder.unsaved, linesAtOnce);
        if (sender.isStopped || !lines.length) return !lines.length && !after;
        if (isStored && mayBeAnotherPages(/** @type {StoredBoot} */ (lines[0].boot))) return sendFrom(lines[0].boot.id);
        return post(lines, read[1]).then(function (isConfirmed) {
          // A crash above this line sends the lines again. It cannot lose them.
          if (isConfirmed && isStored) return store.remove(lines).then(sendFrom.bind(null, after));
          if (isConfirmed) recorder.unsaved = without(recorder.unsaved, lines);
          return sendFrom(after);
        }, function (error) {
          if (error.code === "other_screen") return sendFrom(lines[0].boot.id);
          throw error;
        });
      });
    }

    function round() {
      if (sender.isStopped || performance.now() < notBeforeMs) return false;
      return askTime().then(sendFrom.bind(null, "")).then(function (isAllSent) {
        sender.error = null;
        failures = 0;
        dueMs = Date.now() + cycleMs - ((Date.now() + cycleMs - placeMs) % cycleMs);
        return isAllSent;
      }, function (error) {
        var ceilingMs = Math.min(4000 * Math.pow(2, failures++), 15 * MINUTE);
        sender.error = describe(error);
        dueMs = Date.now() + Math.max(notBeforeMs - performance.now(), 0) + ceilingMs * (0.25 + 0.75 * Math.random());
        return false;
      }).then(function (isAllSent) {
        function answer() { return isAllSent; }
        return store.share(function (shared) {
          shared.dueMs = dueMs;
          shared.failures = failures;
        }).then(answer, answer);
      });
    }

    /** @param {() => boolean | Promise<boolean>} work One at a time. */
    function inTurn(work) {
      waitingRounds++;
      rounds = rounds.then(work).then(function (result) {
        waitingRounds--;
        return result;
      });
      return rounds;
    }

    function upload() {
      return inTurn(round);
    }

    /** A time that is too far ahead was set before the system clock went back. @param {number} atMs */
    function isDue(atMs) {
      return atMs <= Date.now() || atMs > Date.now() + Math.max(cycleMs, HOUR + 15 * MINUTE);
    }

    /** The schedule is in the store, so that it outlasts reloads and only one tab acts on it. */
    function roundIfUnclaimed() {
      var isMine = true;
      function go() { return isMine && round(); }
      return store.share(function (shared) {
        isMine = isDue(shared.dueMs);
        dueMs = shared.dueMs = isMine ? Date.now() + Math.min(cycleMs, MINUTE / 2) : shared.dueMs;
      }).then(go, go);
    }

    function tend() {
      if (waitingRounds) return;
      if (isDue(dueMs)) {
        inTurn(roundIfUnclaimed);
      } else if (recorder.boot().offsetMs === null && performance.now() - askedTimeMs >= MINUTE) {
        // Until the time is known, a power cut would leave this boot's lines unverified.
        inTurn(function () { return askTime().then(Boolean, Boolean); });
      }
    }

    return sender;
  }

  // Video

  /**
   * Follows one run of a video, and tells `end` how it went. Returns a function that stops following.
   *
   * @param {HTMLVideoElement} video
   * @param {number} stallMs
   * @param {(startMs: number) => void} start
   * @param {(outcome: ProofplayOutcome) => void} end
   */
  function follow(video, stallMs, start, end) {
    var EVENTS = ["playing", "timeupdate", "seeking", "ended", "error", "emptied"];
    var askedMs = performance.now();
    var startMs = NaN;
    var lookedMs = 0;
    var positionMs = 0;
    var shownMs = 0; // Of the video, by playing and not by seeking.
    var lengthMs = 0; // The longest that it claimed. A file that is cut short revises it.

    /** @param {Event} [event] */
    function look(event) {
      var type = event ? event.type : "";
      var nowMs = performance.now();
      var atMs = video.currentTime * 1000;
      if (isNaN(startMs)) {
        if (!video.paused && !video.seeking && !video.ended && video.readyState >= 3) {
          startMs = Math.max(nowMs - atMs, askedMs);
          shownMs = Math.min(atMs, nowMs - askedMs + 250);
          positionMs = atMs;
          lookedMs = nowMs;
          start(startMs);
        } else {
          var hasFailed = type === "error" || type === "ended" || (!event && video.error);
          return hasFailed || nowMs - askedMs > Math.max(stallMs, 30000) ? end("partial") : undefined;
        }
      }
      if (type === "emptied" || video.error || document.hidden) return end("partial");
      lengthMs = Math.max(lengthMs, video.duration * 1000 || 0);
      // A video that loops never ends. It goes back to its start.
      var hasLooped = video.loop && atMs < positionMs && lengthMs - positionMs <= nowMs - lookedMs + 500;
      var advanceMs = (hasLooped ? lengthMs : atMs) - positionMs;
      if (advanceMs > 0 && (hasLooped || !video.seeking)) shownMs += Math.min(advanceMs, nowMs - lookedMs + 250);
      positionMs = atMs;
      lookedMs = nowMs;
      if (nowMs - startMs - shownMs > stallMs) return end("partial");
      if (video.ended || hasLooped) end(video.videoWidth && shownMs >= lengthMs - 500 ? "play" : "partial");
    }

    var timer = setInterval(function () { look(); }, 250);
    EVENTS.forEach(function (type) {
      video.addEventListener(type, look, true); // The error of a <source> does not bubble.
    });
    return function () {
      clearInterval(timer);
      EVENTS.forEach(function (type) {
        video.removeEventListener(type, look, true);
      });
    };
  }

  // The client

  /**
   * @param {Recorder} recorder
   * @param {ReturnType<typeof openSender>} sender
   * @param {Store} store
   * @param {ReturnType<typeof openJournal>} journal
   * @param {{stallMs: number, tendMs: number}} timing
   * @returns {ProofplayClient}
   */
  function run(recorder, sender, store, journal, timing) {
    var isRunning = true;
    /** @type {{video: HTMLVideoElement, fail: () => unknown}[]} */
    var tracked = [];
    /** @type {{sinceMs: number, ids: string[]}} What has failed to start in this minute. */
    var failed = { sinceMs: -Infinity, ids: [] };

    function tend() {
      if (!isRunning) return;
      recorder.tend();
      sender.tend();
    }

    function hide() {
      if (!isRunning) return;
      recorder.finish(recorder.checkClock());
      isRunning = false;
      journal.write(recorder.unsaved);
    }

    function show() {
      if (isRunning) return;
      isRunning = true; // The browser kept the page, and has brought it back.
      recorder.begin();
    }

    function now() {
      if (!isRunning) throw failure("closed", "The client is closed, so this was not recorded.");
      return recorder.checkClock();
    }

    /**
     * A playlist that spins on a missing file would otherwise push its real plays out of the store.
     *
     * @param {string} ids
     * @param {number} nowMs
     */
    function hasJustFailed(ids, nowMs) {
      if (nowMs - failed.sinceMs >= MINUTE) failed = { sinceMs: nowMs, ids: [] };
      if (failed.ids.indexOf(ids) >= 0) return true;
      failed.ids.push(ids);
      return false;
    }

    /** @param {string} ids @param {() => void} onEnd */
    function airing(ids, onEnd) {
      now();
      var startMs = NaN; // One that never began has no length.
      /** @type {(outcome: Promise<ProofplayOutcome>) => void} */
      var settle;
      /** @type {Promise<ProofplayOutcome>} */
      var stored = new Promise(function (resolve) { settle = resolve; });

      /** @param {ProofplayOutcome} outcome @param {number} endMs */
      function endAt(outcome, endMs) {
        var place = recorder.underWay.indexOf(endAt);
        if (place < 0) return;
        recorder.underWay.splice(place, 1);
        onEnd();
        if (isNaN(startMs) && hasJustFailed(ids, endMs)) return settle(Promise.resolve(outcome));
        var saved = recorder.add(ids + ";" + outcome, isNaN(startMs) ? endMs : startMs, endMs);
        settle(saved.then(function () { return outcome; }));
      }

      recorder.underWay.push(endAt);
      return {
        stored: stored,
        /** @param {number} atMs */
        start: function (atMs) { startMs = atMs; },
        /** @param {ProofplayOutcome} outcome */
        end: function (outcome) {
          if (isRunning) endAt(outcome, now());
          return stored;
        },
      };
    }

    var timer = setInterval(tend, timing.tendMs);
    addEventListener("pagehide", hide);
    addEventListener("pageshow", show);
    document.addEventListener("visibilitychange", tend);
    tend();

    return {
      track: function (video, order, content) {
        var ids = checkIds(order, content);
        if (!(video instanceof HTMLVideoElement)) throw failure("bad_input", "track needs a <video> element.");
        tracked.slice().forEach(function (earlier) {
          if (earlier.video === video) earlier.fail();
        });
        var shown = airing(ids, function () {
          stop();
          tracked.splice(tracked.indexOf(entry), 1);
        });
        var stop = follow(video, timing.stallMs, shown.start, shown.end);
        var entry = { video: video, fail: shown.end.bind(null, "partial") };
        tracked.push(entry);
        return shown.stored;
      },

      play: function (order, content) {
        var shown = airing(checkIds(order, content), ignore);
        shown.start(now());
        return { end: shown.end.bind(null, "play"), fail: shown.end.bind(null, "partial") };
      },

      record: function (order, content, durationMs, how) {
        /** @type {ProofplayOutcome} */
        var outcome = how && how.partial ? "partial" : "play";
        var endMs = now() - checkNumber("agoMs", (how && how.agoMs) || 0, 0, 24 * HOUR);
        var startMs = endMs - checkNumber("durationMs", durationMs, 0, HOUR);
        return recorder.add(checkIds(order, content) + ";" + outcome, startMs, endMs).then(function () {
          return outcome;
        });
      },

      flush: sender.upload,

      status: function () {
        return recorder.save().then(store.share.bind(null, ignore)).then(null, recorder.shared).then(function (shared) {
          var confirmedMs = sender.confirmedMs;
          return {
            screenId: recorder.screenId,
            boot: recorder.boot().number,
            backlogLines: shared.lines + recorder.unsaved.length,
            droppedLines: shared.dropped + recorder.dropped,
            clockOffsetMs: recorder.boot().offsetMs,
            secondsSinceUpload: confirmedMs === null ? null : Math.floor((performance.now() - confirmedMs) / 1000),
            isReplaced: sender.isReplaced,
            uploadError: sender.error,
            storeError: recorder.error,
          };
        });
      },

      close: function () {
        hide();
        clearInterval(timer);
        removeEventListener("pagehide", hide);
        removeEventListener("pageshow", show);
        document.removeEventListener("visibilitychange", tend);
        sender.isStopped = true;
        return recorder.save().then(store.disconnect);
      },
    };
  }

  /**
   * Starts a boot. Rejects with the code `not_enrolled` if the player has no token.
   *
   * @param {ProofplayOptions} [given]
   * @returns {Promise<ProofplayClient>}
   */
  function open(given) {
    var options = given || {};
    var name = options.name || "proofplay";
    var store = openStore(name);
    var journal = openJournal(name);

    /** The system clock may have been set while no page ran to see it. @param {Shared} shared */
    function noteRunning(shared) {
      var pauseMs = Date.now() - shared.seenMs;
      if (pauseMs < -JUMP_MS || pauseMs > (options.hasClockBattery ? LONGEST_SLEEP_MS : MAX_SKEW_MS)) shared.epoch++;
      shared.seenMs = Date.now();
    }

    return Promise.resolve().then(function () {
      var cycleMs = checkNumber("uploadSeconds", options.uploadSeconds || 900, 0.1, 86400) * 1000;
      var stallMs = checkNumber("stallSeconds", options.stallSeconds || 5, 0.1, 3600) * 1000;
      var maxLines = checkNumber("maxLines", options.maxLines || 200000, 10, 10000000);
      var token = (options.token || "").trim();
      if (token) screenOf(token);

      return journal.read().reduce(function (earlier, left) {
        return earlier.then(adopt.bind(null, left.lines)).then(left.forget, ignore);
      }, Promise.resolve()).then(function () {
        return store.share(function (shared) {
          // Of a token that is given and one that enrolment brought, the later counts.
          if (token && token !== shared.givenToken) shared.token = shared.givenToken = token;
          if (shared.token && !agree(shared.seenMs, Date.now())) { // After a blackout, every screen starts at once.
            shared.dueMs = Date.now() + placeOf(screenOf(shared.token)) * cycleMs;
            shared.failures = 0;
          }
          shared.pages++;
          noteRunning(shared);
        });
      }).then(function (shared) {
        if (!shared.token) throw failure("not_enrolled", "This player has no token. Call Proofplay.enrol first.");
        var url = checkUrl(options.url || shared.url, options.allowHttp);
        var recorder = openRecorder(store, shared, maxLines, noteRunning, !options.neverSleeps);
        recorder.begin();
        if (navigator.storage && navigator.storage.persist) navigator.storage.persist().then(null, ignore);
        var timing = { stallMs: stallMs, tendMs: Math.min(cycleMs / 4, 1000) };
        return run(recorder, openSender(store, recorder, url, cycleMs), store, journal, timing);
      });

      /** @param {Line[]} lines @returns {Promise<void> | undefined} */
      function adopt(lines) {
        var some = ofOneBoot(lines, lines.length);
        if (!some.length) return undefined;
        return store.add(some, maxLines, ignore).then(adopt.bind(null, without(lines, some)));
      }
    });
  }

  /**
   * Trades a one-time code for the screen's token, and keeps that. Safe to call again with the same code.
   *
   * @param {{url: string, code: string, name?: string, allowHttp?: boolean}} options
   * @returns {Promise<string>} The screen's id.
   */
  function enrol(options) {
    var store = openStore(options.name || "proofplay");
    var code = String(options.code);
    var enrolled = store.share(function (shared) {
      shared.attempt = shared.attempt || randomHex(32);
    }).then(function (shared) {
      var url = checkUrl(options.url, options.allowHttp);
      if (shared.code === code && shared.url === url) return shared;
      var body = JSON.stringify({ code: code, attempt: shared.attempt });
      return exchange(url + "/v1/enrol", { "Content-Type": "application/json" }, body).then(function (answer) {
        if (answer.status !== 201) throw failure(answer.status === 403 ? "bad_code" : "refused", explain(answer));
        var token = JSON.parse(answer.text).token;
        return store.share(function (stored) {
          stored.url = url;
          stored.token = token;
          stored.code = code;
          stored.attempt = "";
        });
      });
    });
    enrolled.then(store.disconnect, store.disconnect);
    return enrolled.then(function (shared) {
      return screenOf(shared.token);
    });
  }

  return { version: VERSION, open: open, enrol: enrol };
})();
