package main

import (
	"bytes"
	"context"
	"strconv"
	"sync"

	"github.com/transparency-dev/merkle/compact"
	"github.com/transparency-dev/merkle/proof"
	"github.com/transparency-dev/merkle/rfc6962"
	"github.com/transparency-dev/tessera"
	"github.com/transparency-dev/tessera/api"
	"github.com/transparency-dev/tessera/api/layout"

	"holdfast/bench/peers/front"
)

// Tessera's own ProofBuilder hashes a tile's inner nodes again for every proof. This hashes each node once,
// as Holdfast does.
type prover struct {
	reader tessera.LogReader
	mutex  sync.Mutex
	nodes  map[compact.NodeID][]byte
}

const keptNodes = 1 << 16

func (p *prover) inclusion(index uint64, checkpoint []byte) ([][]byte, error) {
	size := front.Must(strconv.ParseUint(string(bytes.SplitN(checkpoint, []byte("\n"), 3)[1]), 10, 64))
	path, err := proof.Inclusion(index, size)
	if err != nil {
		return nil, err
	}
	hashes := make([][]byte, len(path.IDs))
	p.mutex.Lock()
	if p.nodes == nil || len(p.nodes) > keptNodes {
		p.nodes = map[compact.NodeID][]byte{}
	}
	for i, id := range path.IDs {
		hashes[i] = p.node(id, size)
	}
	p.mutex.Unlock()
	return path.Rehash(hashes, rfc6962.DefaultHasher.HashChildren)
}

// These are complete subtrees, so a hash holds for every later size too.
func (p *prover) node(id compact.NodeID, size uint64) []byte {
	if hash, ok := p.nodes[id]; ok {
		return hash
	}
	if id.Level%layout.TileHeight == 0 {
		p.readTile(id.Level, id.Index/layout.TileWidth, size)
	} else {
		left, right := compact.NewNodeID(id.Level-1, 2*id.Index), compact.NewNodeID(id.Level-1, 2*id.Index+1)
		p.nodes[id] = rfc6962.DefaultHasher.HashChildren(p.node(left, size), p.node(right, size))
	}
	return p.nodes[id]
}

func (p *prover) readTile(treeLevel uint, index, size uint64) {
	level := uint64(treeLevel / layout.TileHeight)
	var tile api.HashTile
	raw := front.Must(p.reader.ReadTile(context.Background(), level, index, layout.PartialTileSize(level, index, size)))
	front.Check(tile.UnmarshalText(raw))
	for i, hash := range tile.Nodes {
		p.nodes[compact.NewNodeID(treeLevel, index*layout.TileWidth+uint64(i))] = hash
	}
}
